/* Sorting points by cell. src/grid.rs explains the grid. */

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
