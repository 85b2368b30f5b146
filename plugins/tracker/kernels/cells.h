/* Cells: three hits that agree with one helix from the beam line.
 *
 * Each tracklet of a middle hit says where its inner hit must be, and the index finds the few hits
 * there. Only a quarter of the outer hits in a window make a tracklet. So those are listed first,
 * and the lanes of a CPU, or the threads of a GPU, then all have work.
 *
 * An item is a middle hit with one kind of seed, and a cell's values are its three hits. */

#define CELL_COLUMNS 3u

/* The spans and numbers that the search works with. */
typedef struct {
    const f32 *x;
    const f32 *y;
    const f32 *z;
    const f32 *r;
    const u32 *layer;
    const u32 *frame;
    const f32 *phi;
    const f32 *min_slope;
    const f32 *max_slope;
    const f32 *reaches;
    const u32 *bins;
    const f32 *layer_table;
    const f32 *seeds;
    u32 reach_stride;
    u32 bins_per_group;
    u32 layers;
    /* 1 if each middle hit has two kinds of seed, and so two items. Otherwise 0. */
    u32 kind_bits;
    f32 k_per_gev;
    f32 max_chi2;
} Search;

typedef struct {
    u32 *counts;
    u64 *total;
    u32 *entries;
    u32 words;
} CellList;

FUNCTION u32 hit_of(Search search, u32 item) { return item >> search.kind_bits; }

FUNCTION u32 kind_of(Search search, u32 item) {
    return (search.layer[hit_of(search, item)] - 1u) * KINDS_PER_MIDDLE + (item & search.kind_bits);
}

FUNCTION Middle read_middle(Search search, u32 item) {
    u32 hit = hit_of(search, item);
    u32 kind = kind_of(search, item);
    Middle middle = {
        .at = {search.x[hit], search.y[hit], search.z[hit]},
        .r = search.r[hit],
        .phi = search.phi[hit],
        .min_slope = search.min_slope[hit],
        .max_slope = search.max_slope[hit],
        .seed = read_seed(search.seeds, kind),
        .inner_layer = read_layer(search.layer_table, search.layers, SEED_LAYERS[kind].inner),
        .inner_group = search.frame[hit] * search.layers + SEED_LAYERS[kind].inner,
    };
    return middle;
}

/* An item's outer hits, and the weight of its cells in the list. */
typedef struct {
    Window outer_hits;
    u32 weight;
} Task;

/* The weight is 0 if there is nothing to do. */
FUNCTION Task find_task(Search search, CellList list, u32 item) {
    Task task = {.weight = 0u};
    u32 hit = hit_of(search, item);
    f32 reach = search.reaches[(item & search.kind_bits) * search.reach_stride + hit];
    if (!(reach >= 0.0f)) return task;

    u32 group = search.frame[hit] * search.layers + SEED_LAYERS[kind_of(search, item)].outer;
    u32 capacity = list.words / (ENTRY_HEADER + CELL_COLUMNS);
    f32 phi = search.phi[hit];
    task.outer_hits = find_window(search.bins, search.bins_per_group, group, phi, reach);
    task.weight = item_weight(ATOMIC_LOAD(&list.total[0]), capacity, item);
    return task;
}

FUNCTION Predictions predict_for(Search search, Middle middle, vu32 outer, vmask live) {
    return predict(middle, GATHER(search.x, outer, live), GATHER(search.y, outer, live),
                   GATHER(search.z, outer, live), search.bins_per_group, search.k_per_gev,
                   search.max_chi2);
}

/* A pair of an item's middle hit and an outer hit. */
typedef struct {
    u32 item;
    u32 outer;
    u32 inner_group;
    u32 weight;
} Tracklet;

/* Appends a cell for each hit that agrees with the prediction. */
FUNCTION void add_cells(Search search, CellList list, Tracklet tracklet, Prediction inner) {
    Window window = window_of_bins(search.bins, search.bins_per_group, tracklet.inner_group,
                                   inner.first_bin, inner.last_bin);
    FOR_EACH_PART(part, window) FOR_EACH_LANES_IN(first, part) {
        vmask live = LIVE(first);
        vf32 r = LOAD(search.r, first, live);
        vf32 dz = LOAD(search.z, first, live) - inner.z0 - inner.z_per_mm * r;

        FOR_EACH_LANE(lane, live & (abs_vf32(dz) < inner.z_reach)) {
            u32 hit = first + lane;
            f32 chi2 = inner_chi2(inner, search.r[hit], search.phi[hit], search.z[hit]);
            if (!(chi2 < search.max_chi2)) continue;

            u32 number = ATOMIC_ADD(&list.counts[tracklet.item], 1u);
            u32 at = append(list.entries, list.words, list.total, tracklet.weight, CELL_COLUMNS,
                            tracklet.item, number);
            if (at == NO_ROOM) continue;
            list.entries[at] = hit;
            list.entries[at + 1u] = hit_of(search, tracklet.item);
            list.entries[at + 2u] = tracklet.outer;
        }
    }
}

/* On a GPU, a block takes so many items, with a warp for each while their tracklets are listed. */
#define SEARCH_THREADS 256u
#define ITEMS_PER_BLOCK 8u
#define THREADS_PER_ITEM (SEARCH_THREADS / ITEMS_PER_BLOCK)
/* The outer hits that a thread tests in one round. */
#define TESTS_PER_THREAD 6u

/* On the CPU, each step is done for so many registers of tracklets before the next. So no branch
 * waits for the roots and quotients of a prediction. */
#define BATCH_REGISTERS 16u
#define BATCH (BATCH_REGISTERS * LANES)

/* Moves outer hits from `left` to `partners` if they make a tracklet, until that is full. Gives how
 * many it has. */
FUNCTION u32 list_partners(Search search, Middle middle, View *left, u32 *partners) {
    u32 listed = 0u;
    while (left->first < left->end && listed + LANES <= BATCH) {
        View next = {left->first, MIN(left->first + LANES, left->end)};
        FOR_EACH_LANES_IN(first, next) {
            vmask live = LIVE(first);
            live &= is_partner(middle, LOAD(search.r, first, live) - middle.r,
                               LOAD(search.z, first, live) - middle.at.z);
            listed += COMPRESS_STORE(partners, listed, first + LANE_INDEX, live);
        }
        left->first = next.end;
    }
    return listed;
}

/* `counts` starts as zeros. What is counted after an overflow depends on the order of the
 * threads. */
KERNEL(find_cells, BLOCK(256), IN(f32, x), IN(f32, y, LEN(x)), IN(f32, z, LEN(x)),
       IN(f32, r, LEN(x)), IN(u32, layer, LEN(x)), IN(u32, frame, LEN(x)), IN(f32, phi, LEN(x)),
       IN(f32, min_slope, LEN(x)), IN(f32, max_slope, LEN(x)), IN(f32, reaches), IN(u32, bins),
       IN(i64, frames), IN(f32, layer_table), IN(f32, seeds), INOUT(u32, counts), INOUT(u64, total),
       OUT(u32, entries), UNORDERED(counts), UNORDERED(total), UNORDERED(entries),
       CONSTANT(u32, layers), CONSTANT(u32, max_holes), CONSTANT(f32, k_per_gev),
       CONSTANT(f32, cell_chi2)) {
    const Search search = {
        .x = x,
        .y = y,
        .z = z,
        .r = r,
        .layer = layer,
        .frame = frame,
        .phi = phi,
        .min_slope = min_slope,
        .max_slope = max_slope,
        .reaches = reaches,
        .bins = bins,
        .layer_table = layer_table,
        .seeds = seeds,
        .reach_stride = LEN(reaches) / KINDS_PER_MIDDLE,
        .bins_per_group = BINS_PER_GROUP,
        .layers = layers,
        .kind_bits = max_holes != 0u,
        .k_per_gev = k_per_gev,
        .max_chi2 = cell_chi2,
    };
    const CellList list = {counts, total, entries, LEN(entries)};
    u32 items = LEN(x) << search.kind_bits;

#if SEPTUM_HAS_WARPS
    SHARED(u32, listed, 1);
    SHARED(u32, partners, SEARCH_THREADS * TESTS_PER_THREAD);
    SHARED(u8, owners, SEARCH_THREADS * TESTS_PER_THREAD);
    SHARED(u32, weights, ITEMS_PER_BLOCK);
    FOR_EACH_BLOCK(block, (items + ITEMS_PER_BLOCK - 1u) / ITEMS_PER_BLOCK) {
        u32 first_item = block * ITEMS_PER_BLOCK;
        u32 own = THREAD / THREADS_PER_ITEM;
        u32 next = THREAD % THREADS_PER_ITEM;
        Task task = {.weight = 0u};
        if (first_item + own < items) task = find_task(search, list, first_item + own);
        if (next == 0u) weights[own] = task.weight;
        BARRIER();
        u32 end = weights[own] != 0u ? window_len(task.outer_hits) : 0u;

        while (BLOCK_ANY(next < end)) {
            if (next < end) {
                Middle middle = read_middle(search, first_item + own);
                for (u32 test = 0u; test < TESTS_PER_THREAD && next < end; test++) {
                    u32 outer = window_hit(task.outer_hits, next);
                    next += THREADS_PER_ITEM;
                    vmask fits = is_partner(middle, r[outer] - middle.r, z[outer] - middle.at.z);
                    if (!ANY(fits)) continue;
                    u32 slot = ATOMIC_ADD(&listed[0], 1u);
                    partners[slot] = outer;
                    owners[slot] = (u8)own;
                }
            }
            BARRIER();

            for (u32 slot = THREAD; slot < listed[0]; slot += SEARCH_THREADS) {
                u32 item = first_item + owners[slot];
                Middle middle = read_middle(search, item);
                Predictions inner = predict_for(search, middle, partners[slot], true);
                if (!ANY(inner.is_valid)) continue;
                u32 weight = weights[owners[slot]];
                Tracklet tracklet = {item, partners[slot], middle.inner_group, weight};
                add_cells(search, list, tracklet, prediction_in_lane(&inner, 0u));
            }
            BARRIER();
            PHASE(t) if (t == 0u) listed[0] = 0u;
        }
    }
#else
    u32 partners[BATCH];
    Predictions predictions[BATCH_REGISTERS];
    FOR_EACH(item, items) {
        Task task = find_task(search, list, item);
        if (task.weight == 0u) continue;
        Middle middle = read_middle(search, item);

        FOR_EACH_PART(left, task.outer_hits) while (left.first < left.end) {
            View batch = {0u, list_partners(search, middle, &left, partners)};
            FOR_EACH_LANES_IN(i, batch) {
                vu32 outer = LOAD(partners, i, LIVE(i));
                predictions[i / LANES] = predict_for(search, middle, outer, LIVE(i));
            }
            FOR_EACH_LANES_IN(i, batch) {
                const Predictions *inner = &predictions[i / LANES];
                FOR_EACH_LANE(lane, LIVE(i) & inner->is_valid) {
                    Tracklet tracklet = {item, partners[i + lane], middle.inner_group, task.weight};
                    add_cells(search, list, tracklet, prediction_in_lane(inner, lane));
                }
            }
        }
    }
#endif
}

/* Puts the cells of each item in the order of their outer hits, and then of their inner hits. One
 * thread finds them in that order, but several do not. `offsets` has where each item's cells
 * start. */
KERNEL(order_cells, IN(u32, inner), IN(u32, middle, LEN(inner)), IN(u32, outer, LEN(inner)),
       IN(u32, offsets), OUT(u32, new_inner, LEN(inner)), OUT(u32, new_outer, LEN(inner)),
       CONSTANT(u32, max_holes)) {
    FOR_EACH(cell, LEN(inner)) {
        u32 row = cell;
#if SEPTUM_HAS_WARPS
        u32 item = middle[cell] << (max_holes != 0u);
        if (cell >= offsets[item + 1u]) item++;
        View siblings = VIEW(offsets, item);
        row = siblings.first;
        FOR_EACH_IN(other, siblings) {
            bool has_same_outer = outer[other] == outer[cell];
            row += has_same_outer ? inner[other] < inner[cell] : outer[other] < outer[cell];
        }
#endif
        new_inner[row] = inner[cell];
        new_outer[row] = outer[cell];
    }
}
