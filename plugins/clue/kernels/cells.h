/* Sorting points by cell, and walking the cells around a group of points. src/grid.rs explains the grid. */

STRUCT(Axes, FIELD(f32, scale, 3), FIELD(f32, steps, 3), FIELD(f32, far, 3), FIELD(u32, stride, 3));

/* The cells to look in are those from `begin[r]` up to `end[r]`, counted from `lead` cells before a point's own. */
STRUCT(Search, FIELD(u32, cells), FIELD(u32, lead), FIELD(u32, ranges), FIELD(f32, period, 10),
       FIELD(u32, begin, 364), FIELD(u32, end, 364));

#define MAX_DIMS 10u

FUNCTION vu32 mix_bits(vu32 bits) {
    bits *= 0x9e3779b1u;
    bits = (bits ^ bits >> 15) * 0x85ebca6bu;
    return bits ^ bits >> 13;
}

/* floor(x * scale * steps), less a constant and modulo 2^32. The scale is a power of two and the steps are a whole
 * number, so only the last product rounds, by under 2^-11 of a cell, however far out the point is. */
FUNCTION vu32 cell_along(IN_UNIFORM const Axes *axes, u32 axis, vf32 x) {
    f32 steps = axes->steps[axis];
    vmask is_near = abs_vf32(x) < axes->far[axis];
    vf32 scaled = SELECT(is_near, x, 0.0f) * axes->scale[axis];
    vi32 whole = CONVERT(vi32, scaled);
    vi32 part = CONVERT(vi32, (scaled - CONVERT(vf32, whole)) * steps + steps);
    vu32 cell = (vu32)whole * (u32)steps + (vu32)part;
    return SELECT(is_near, cell, mix_bits(vf32_to_bits(x))) * axes->stride[axis];
}

#define IS_FINITE(lanes) ((vf32_to_bits(lanes) & INFINITE_BITS) != INFINITE_BITS)

/* `y` and `z` may be empty. `mask` is the number of cells less one. */
KERNEL(find_cells, IN(f32, x), IN(f32, y), IN(f32, z), IN(u32, batches), UNIFORM(Axes, axes), VALUE(u32, mask),
       OUT(u32, cells, LEN(x)), ERROR(coordinate, "a coordinate in that row is not finite")) {
    FOR_EACH_LANES(i, LEN(x)) {
        vmask live = LIVE(i);
        vf32 first = LOAD(x, i, live), second = SPLAT(vf32, 0.0f), third = SPLAT(vf32, 0.0f);
        vu32 cell = cell_along(axes, 0u, first);
        if (LEN(y) != 0u) cell += cell_along(axes, 1u, second = LOAD(y, i, live));
        if (LEN(z) != 0u) cell += cell_along(axes, 2u, third = LOAD(z, i, live));
        if (LEN(batches) != 0u) cell += mix_bits(LOAD(batches, i, live));
        STORE(cells, i, cell & mask, live);
        FOR_EACH_LANE(l, NOT(IS_FINITE(first) & IS_FINITE(second) & IS_FINITE(third))) FAIL(coordinate, i + l);
    }
}

KERNEL(count_cells, IN(u32, cells), INOUT(u32, counts), OUT(u32, ranks, LEN(cells)), UNORDERED(ranks)) {
    FOR_EACH(row, LEN(cells)) ranks[row] = ATOMIC_ADD(&counts[cells[row]], 1u);
}

/* `positions` comes in as the ranks inside the cells. */
KERNEL(place_points, IN(u32, cells), IN(u32, starts), INOUT(u32, positions, LEN(cells)), OUT(u32, rows, LEN(cells))) {
    FOR_EACH(row, LEN(cells)) {
        PREFETCH(rows, starts[cells[MIN(row + 24u, LEN(cells) - 1u)]]);
        rows[positions[row] += starts[cells[row]]] = row;
    }
}

/* Where a dimension's column starts among the sorted coordinates. */
#define COLUMN(dim, count) ((dim) * (((count) + 3u) & ~3u))

/* Asks for a column's elements two groups of positions ahead. */
FUNCTION void prefetch_rows(GLOBAL const u32 *column, GLOBAL const u32 *rows, u32 count, u32 first) {
    if (first + 3u * LANES <= count) UNROLL for (u32 l = 0u; l < LANES; l++) PREFETCH(column, (rows + first)[2u * LANES + l]);
}

/* A column's values at the group of positions from `first` on. */
FUNCTION vf32 gather_rows(GLOBAL const f32 *column, GLOBAL const u32 *rows, u32 count, u32 first) {
    vmask live = LANE_INDEX < count - first;
    prefetch_rows((GLOBAL const u32 *)column, rows, count, first);
    return GATHER(column, LOAD(rows, first, live), live);
}

/* Puts the points in the order of their positions. Working a cell out again is quicker than fetching it.
 * `x`, `y` and `z` are the coordinates along the axes, and go to the columns `x_dim`, `y_dim` and `z_dim` of `coords`. */
KERNEL(order_points, IN(f32, x), IN(f32, y), IN(f32, z), IN(u32, batches), UNIFORM(Axes, axes), VALUE(u32, mask),
       IN(u32, rows, LEN(x)), VALUE(u32, x_dim), VALUE(u32, y_dim), VALUE(u32, z_dim), OUT(f32, coords),
       OUT(u32, cells, LEN(x)), OUT(u32, sorted_batches, LEN(batches))) {
    FOR_EACH_LANES(i, LEN(x)) {
        vmask live = LIVE(i);
        vu32 cell = SPLAT(vu32, 0u);
#define ORDER(axis, column, dim)                                                               \
    if (LEN(column) != 0u) {                                                                   \
        vf32 values = gather_rows(column, rows, LEN(rows), i);                                 \
        STORE(coords + COLUMN(dim, LEN(x)), i, values, live);                                    \
        cell += cell_along(axes, axis, values);                                                \
    }
        ORDER(0u, x, x_dim)
        ORDER(1u, y, y_dim)
        ORDER(2u, z, z_dim)
        if (LEN(batches) != 0u) {
            prefetch_rows(batches, rows, LEN(rows), i);
            vu32 batch = GATHER(batches, LOAD(rows, i, live), live);
            STORE(sorted_batches, i, batch, live);
            cell += mix_bits(batch);
        }
        STORE(cells, i, cell & mask, live);
    }
}

/* The sorted points. `coords` has one column after another. All their spans start at multiples of 16 bytes. */
typedef struct {
    IN_UNIFORM const Search *search;
    GLOBAL const u32 *starts, *cells, *rows, *batches;
    GLOBAL const f32 *coords;
    u32 count;
    bool has_batches;
} Points;

#define POINTS(name) Points name = {search, starts, cells, rows, batches, coords, LEN(rows), LEN(batches) != 0u}

/* Neighbours in the sorted order, one in each lane, which look at the same candidates together. */
typedef struct {
    vf32 x[MAX_DIMS];
    vu32 batch;
    /* Where the first one's search starts, and how many cells later the last one's does. */
    u32 origin, spread;
} Group;

FUNCTION void load_group(Group *group, Points points, u32 dims, u32 first, u32 count) {
    vmask live = LANE_INDEX < count;
    UNROLL for (u32 d = 0u; d < MAX_DIMS; d++) {
        group->x[d] = d < dims ? LOAD(points.coords + COLUMN(d, points.count), first, live) : SPLAT(vf32, 0.0f);
    }
    group->batch = points.has_batches ? LOAD(points.batches, first, live) : SPLAT(vu32, 0u);
    u32 cell = points.cells[first];
    group->origin = cell - points.search->lead;
    group->spread = LANES == 1 ? 0u : points.cells[first + count - 1u] - cell;
}

/* Positions that lie side by side, and the number of cells that they come from. */
typedef struct { u32 first, end, width; } Run;

/* The cells from `at` up to the end of range `r`, or up to the end of the table if that comes first. */
FUNCTION Run run_at(Points points, const Group *group, u32 r, u32 at) {
    u32 cells = points.search->cells, end = MIN(points.search->end[r] + group->spread, cells);
    u32 cell = (group->origin + at) & (cells - 1u), width = at < end ? MIN(end - at, cells - cell) : 0u;
    Run run = {0u, 0u, width};
    if (width != 0u) {
        run.first = points.starts[cell];
        run.end = points.starts[cell + width];
    }
    return run;
}

/* Visits every cell that a point of the group must look in, each once. */
#define FOR_EACH_RUN(run, points, group)                                                       \
    for (u32 range = 0u, at = 0u; range < points.search->ranges; range++)                      \
        for (Run run = run_at(points, group, range, at = MAX(at, points.search->begin[range])); \
             run.width != 0u; run = run_at(points, group, range, at += run.width))

/* A loop over positions, whose body reads their values with OF_CANDIDATE. */
#if defined(SEPTUM_CUDA)
/* A GPU's search is bound by the number of its loads. In a crowd, four candidates in a row share each. */
#define FOR_EACH_CANDIDATE(j, first, end, ...) {                                               \
    u32 next = first, stop = end;                                                              \
    const bool by_four = false;                                                                \
    if (stop - next >= 32u) {                                                                  \
        _Pragma("unroll 1") for (u32 j = next; j % 4u != 0u; j++) __VA_ARGS__                  \
        _Pragma("unroll 2") for (u32 quad = (next + 3u) / 4u; quad < stop / 4u; quad++) {      \
            const bool by_four = true;                                                         \
            UNROLL for (u32 k = 0u; k < 4u; k++) { u32 j = 4u * quad + k; __VA_ARGS__ }        \
        }                                                                                      \
        next = stop & ~3u;                                                                     \
    }                                                                                          \
    _Pragma("unroll 4") for (u32 j = next; j < stop; j++) __VA_ARGS__ }

template <class T> FUNCTION T one_of_four(const T *span, u32 j) {
    /* The compiler would narrow a plain load again. Equal ones of these it merges. */
    uint4 four;
    asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w) : "l"((const uint4 *)span + j / 4u));
    u32 bits = j % 4u == 0u ? four.x : j % 4u == 1u ? four.y : j % 4u == 2u ? four.z : four.w;
    return *(T *)&bits;
}
#define OF_CANDIDATE(span, j) (by_four ? one_of_four(span, j) : (span)[j])
#else
#define FOR_EACH_CANDIDATE(j, first, end, ...) for (u32 j = first, stop = end, by_four = 0u; j < stop; j++) __VA_ARGS__
#define OF_CANDIDATE(span, j) ((void)by_four, (span)[j])
#endif

/* The squared distances to the point at position `j`, summed from the last coordinate. */
FUNCTION vf32 squares_to(Points points, const Group *group, u32 dims, bool is_periodic, u32 j, bool by_four) {
    vf32 sum = SPLAT(vf32, 0.0f);
    UNROLL for (u32 k = 0u; k < MAX_DIMS; k++) {
        u32 d = MAX_DIMS - 1u - k;
        if (d >= dims) continue;
        vf32 apart = group->x[d] - OF_CANDIDATE(points.coords + COLUMN(d, points.count), j);
        /* A coordinate that is not periodic has an infinite period. */
        if (is_periodic) apart = min_vf32(abs_vf32(apart), points.search->period[d] - abs_vf32(apart));
        sum = d + 1u == dims ? apart * apart : apart * apart + sum;
    }
    return sum;
}

/* Prebuilt code gets its constants as arguments, so the common shapes have copies of their own. */
#define FOR_SHAPE(call)                                                                        \
    if (dims == 2u && !is_periodic && !points.has_batches) call(2u, false);                    \
    else if (dims == 2u && !is_periodic) call(2u, false);                                      \
    else if (dims == 2u) call(2u, true);                                                       \
    else if (dims == 3u && !is_periodic) call(3u, false);                                      \
    else call(dims, is_periodic != 0u)
