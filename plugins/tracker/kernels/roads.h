/* Roads: chains of cells, each sharing a tracklet with the next, from the first layer to the last; and the choice among them. */

#define MAX_LAYERS 10u
#define MAX_CELLS (MAX_LAYERS - 2u)
/* How far apart the columns of `hits` are. */
#define ROAD_STRIDE (LEN(hits) / layers)

/* Walks the tree of chains behind each cell of the first layer. `starts` are the offsets of each tracklet's cells.
 * With empty outputs it counts into `offsets`; otherwise it fills in. `hits` has one whole column for each layer. */
KERNEL(follow_cells, IN(u32, firsts), IN(u32, seconds, LEN(firsts)), IN(f32, cell_chi2s, LEN(firsts)),
       IN(f32, cell_scores, LEN(firsts)), IN(u32, starts), IN(u32, inner), IN(u32, outer, LEN(inner)), IN(u32, layer),
       INOUT(u32, offsets), INOUT(u64, total), OUT(u32, hits), OUT(f32, chi2s), OUT(f32, scores, LEN(chi2s)),
       CONSTANT(u32, layers), CONSTANT(f32, road_chi2)) {
    u32 cells = MIN(layers - 2u, MAX_CELLS), roads = LEN(chi2s), stride = ROAD_STRIDE;
    u64 sum = 0u;
    FOR_EACH(root, LEN(firsts)) {
        if (layer[inner[firsts[root]]] != 0u) continue;
        /* At each depth: the cells that are left to try, of which the first is in the chain, and the chi2 above it. */
        View left[MAX_CELLS];
        f32 above[MAX_CELLS];
        u32 depth = 0u, at = roads != 0u ? offsets[root] : 0u;
        left[0].first = root, left[0].end = root + 1u, above[0] = 0.0f;
        while (left[0].first == root) {
            u32 cell = left[depth].first;
            if (cell == left[depth].end) {
                left[--depth].first++;
                if (IS_HOPELESS(total)) break;
                continue;
            }
            f32 chi2 = above[depth] + cell_chi2s[cell];
            bool is_good = chi2 < road_chi2 * (f32)cells;
            if (is_good && depth + 1u < cells) {
                left[++depth] = VIEW(starts, seconds[cell]);
                above[depth] = chi2;
                continue;
            }
            if (is_good && roads != 0u) {
                f32 score = 0.0f;
                hits[at] = inner[firsts[root]];
                hits[stride + at] = outer[firsts[root]];
                for (u32 d = 0u; d < cells; d++) {
                    hits[(d + 2u) * stride + at] = outer[seconds[left[d].first]];
                    score += cell_scores[left[d].first];
                }
                chi2s[at] = chi2;
                scores[at] = score;
            }
            if (is_good && roads == 0u) sum = tally(total, sum + 1u);
            at += is_good;
            left[depth].first++;
        }
        if (roads == 0u) offsets[root] = at;
    }
    ADD_TO_TOTAL(total, sum);
}

/* Taking roads in the order of their scores, and skipping those that share a hit with one taken, is done in rounds:
 * each open road bids for its hits, and one that wins them all comes before every rival that is left. */

#define OPEN 2
#define TAKEN 1
#define LOST 0

/* In the order of the scores, and then of the roads. */
FUNCTION u64 bid_of(f32 score, u32 road) {
    u32 bits = f32_to_bits(score);
    return (u64)(bits ^ (bits >> 31 ? U32_MAX : 0x80000000u)) << 32 | road;
}

/* What the first round starts from, in one command and not three fills. */
KERNEL(open_roads, OUT(u8, states), OUT(u8, is_used), OUT(u64, bids, LEN(is_used))) {
    FOR_EACH(road, LEN(states)) states[road] = OPEN;
    FOR_EACH(hit, LEN(is_used)) is_used[hit] = 0, bids[hit] = ~(u64)0;
}

/* `bids` starts as all ones, for the hits of open roads. */
KERNEL(bid_for_hits, IN(u32, hits), IN(f32, scores), IN(u8, is_used), INOUT(u8, states, LEN(scores)), INOUT(u64, bids),
       CONSTANT(u32, layers)) {
    u32 stride = ROAD_STRIDE;
    FOR_EACH(road, LEN(scores)) {
        if (states[road] != OPEN) continue;
        bool is_free = true;
        for (u32 l = 0u; l < layers; l++) is_free &= !is_used[hits[l * stride + road]];
        if (!is_free) states[road] = LOST;
        for (u32 l = 0u; l < layers && is_free; l++) ATOMIC_MIN(&bids[hits[l * stride + road]], bid_of(scores[road], road));
    }
}

/* A road that is still open after the round clears its `next_bids`, and sets `is_any_open` unless that is empty. */
KERNEL(award_hits, IN(u32, hits), IN(f32, scores), IN(u64, bids), INOUT(u8, states, LEN(scores)),
       INOUT(u8, is_used), INOUT(u64, next_bids), INOUT(u32, is_any_open), CONSTANT(u32, layers)) {
    u32 stride = ROAD_STRIDE;
    FOR_EACH(road, LEN(scores)) {
        if (states[road] != OPEN) continue;
        bool has_won = true;
        for (u32 l = 0u; l < layers; l++) has_won &= bids[hits[l * stride + road]] == bid_of(scores[road], road);
        if (has_won) states[road] = TAKEN;
        for (u32 l = 0u; l < layers && has_won; l++) is_used[hits[l * stride + road]] = 1;
        for (u32 l = 0u; l < layers && !has_won; l++) ATOMIC_STORE(&next_bids[hits[l * stride + road]], ~(u64)0);
        if (!has_won && LEN(is_any_open) != 0u) ATOMIC_STORE(&is_any_open[0], 1u);
    }
}
