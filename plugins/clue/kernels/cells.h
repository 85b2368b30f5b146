/* Sorts the points by cell. src/grid.rs explains the grid. */

/* How a coordinate becomes a cell index, for each of MAX_AXES axes. */
STRUCT(Axes,
       /* A unit has `scale * steps` cells: a power of two times a whole number. */
       FIELD(f32, scale, 3),
       FIELD(f32, steps, 3),
       /* From this magnitude on, the index is a hash of the coordinate's bits. */
       FIELD(f32, hash_from, 3),
       /* What a step of one cell along the axis adds to the cell's number. */
       FIELD(u32, stride, 3));

FUNCTION u32 hash_bits(u32 bits) {
    bits *= 0x9e3779b1u;
    bits = (bits ^ (bits >> 15)) * 0x85ebca6bu;
    return bits ^ (bits >> 13);
}

/* What one axis adds to a cell's number: its stride times floor(x * scale * steps), less a constant
 * and modulo 2^32.
 *
 * The scale is a power of two and the steps are a whole number. So only the last product rounds,
 * by under 2^-11 of a cell, however far out the point is. */
FUNCTION u32 cell_along(IN_UNIFORM const Axes *axes, u32 axis, f32 x) {
    f32 steps = axes->steps[axis];
    bool is_near = abs_f32(x) < axes->hash_from[axis];
    f32 scaled = (is_near ? x : 0.0f) * axes->scale[axis];
    i32 whole = (i32)scaled;
    i32 fraction = (i32)((scaled - (f32)whole) * steps + steps);
    u32 cell = (u32)whole * (u32)steps + (u32)fraction;
    if (!is_near) cell = hash_bits(f32_to_bits(x));
    return cell * axes->stride[axis];
}

/* Each row's cell. `y` and `z` may be empty, and `cell_mask` is the number of cells less one.
 * `has_large` starts as 0, and is set if a coordinate's magnitude is `min_large` or more. */
KERNEL(find_cells, IN(f32, x), IN(f32, y), IN(f32, z), IN(u32, batches), UNIFORM(Axes, axes),
       VALUE(u32, cell_mask), VALUE(f32, min_large), OUT(u32, cells, LEN(x)), INOUT(u32, has_large),
       ERROR(coordinate, "a coordinate in that row is not finite")) {
    FOR_EACH(row, LEN(x)) {
        f32 own_x = x[row];
        f32 own_y = 0.0f;
        f32 own_z = 0.0f;
        u32 cell = cell_along(axes, 0u, own_x);
        if (LEN(y) != 0u) {
            own_y = y[row];
            cell += cell_along(axes, 1u, own_y);
        }
        if (LEN(z) != 0u) {
            own_z = z[row];
            cell += cell_along(axes, 2u, own_z);
        }
        if (LEN(batches) != 0u) cell += hash_bits(batches[row]);
        cells[row] = cell & cell_mask;

        /* An infinity or a NaN is never small. */
        if (abs_f32(own_x) < min_large && abs_f32(own_y) < min_large && abs_f32(own_z) < min_large) continue;
        set_flag(has_large);
        if (!isfinite(own_x) || !isfinite(own_y) || !isfinite(own_z)) FAIL(coordinate, row);
    }
}

/* Counts the points of each cell, and gives each row a rank inside its cell. */
KERNEL(count_cells, IN(u32, cells), INOUT(u32, counts), OUT(u32, ranks, LEN(cells)),
       UNORDERED(ranks)) {
    FOR_EACH(row, LEN(cells)) {
        ranks[row] = ATOMIC_ADD(&counts[cells[row]], 1u);
    }
}

/* With this many points in each cell, searching the cells costs about as much as a tree. */
#define CROWDED_POINTS 128u

/* Sets `is_crowded` if the pairs inside crowded cells come to CROWDED_POINTS or more for each
 * point. It starts as 0, and so does `pair_total`, which counts in units of CROWDED_POINTS. */
KERNEL(measure_crowding, IN(u32, counts), IN(u32, cells), INOUT(u32, pair_total),
       INOUT(u32, is_crowded)) {
    u32 point_count = LEN(cells);
    FOR_EACH(cell, LEN(counts)) {
        u32 count = counts[cell];
        if (count < CROWDED_POINTS) continue;
        u32 pairs = (u32)MIN((u64)count * count / CROWDED_POINTS, (u64)point_count);
        /* The total may wrap around, but only after it has reached `point_count`. */
        if (ATOMIC_ADD(&pair_total[0], pairs) + pairs >= point_count) set_flag(is_crowded);
    }
}

/* Each row's position, and each position's row. `positions` comes in as the ranks. */
KERNEL(place_points, UNCHECKED, IN(u32, cells), IN(u32, cell_starts), INOUT(u32, positions, LEN(cells)),
       OUT(u32, rows, LEN(cells))) {
    FOR_EACH(row, LEN(cells)) {
        PREFETCH(rows, cell_starts[cells[MIN(row + PREFETCH_DISTANCE, LEN(cells) - 1u)]]);
        positions[row] += cell_starts[cells[row]];
        rows[positions[row]] = row;
    }
}

/* Prefetches a column's values for the positions that are two groups of lanes after `first`. */
FUNCTION void prefetch_rows(GLOBAL const u32 *column, GLOBAL const u32 *rows, u32 count,
                            u32 first) {
    if (first + 3u * LANES <= count) {
        UNROLL for (u32 lane = 0u; lane < LANES; lane++) {
            PREFETCH(column, (rows + first)[2u * LANES + lane]);
        }
    }
}

/* A column's values for the positions from `first` on. The column is by row. */
FUNCTION vf32 gather_rows(GLOBAL const f32 *column, GLOBAL const u32 *rows, u32 count, u32 first) {
    vmask live = LANE_INDEX < count - first;
    prefetch_rows((GLOBAL const u32 *)column, rows, count, first);
    return GATHER(column, LOAD(rows, first, live), live);
}

/* A step of `order_points`: copies one axis's value to `coords`, and adds its part of `cell`. */
#define ORDER_AXIS(axis, column, dim)                                                              \
    if (LEN(column) != 0u) {                                                                       \
        PREFETCH(column, later_row);                                                               \
        f32 value = column[row];                                                                   \
        coords[COLUMN_START(dim, LEN(x)) + position] = value;                                      \
        cell += cell_along(axes, axis, value);                                                     \
    }

/* Puts the points in the order of their positions. Computing a cell again is faster than gathering
 * it. `x`, `y` and `z` are the coordinates along the axes, and go to the columns `x_dim`, `y_dim`
 * and `z_dim` of `coords`. */
KERNEL(order_points, UNCHECKED, IN(f32, x), IN(f32, y), IN(f32, z), IN(u32, batches), UNIFORM(Axes, axes),
       VALUE(u32, cell_mask), IN(u32, rows, LEN(x)), VALUE(u32, x_dim), VALUE(u32, y_dim),
       VALUE(u32, z_dim), OUT(f32, coords), OUT(u32, cells, LEN(x)),
       OUT(u32, sorted_batches, LEN(batches))) {
    FOR_EACH(position, LEN(x)) {
        u32 row = rows[position];
        u32 later_row = rows[MIN(position + PREFETCH_DISTANCE, LEN(rows) - 1u)];
        u32 cell = 0u;
        ORDER_AXIS(0u, x, x_dim)
        ORDER_AXIS(1u, y, y_dim)
        ORDER_AXIS(2u, z, z_dim)
        if (LEN(batches) != 0u) {
            PREFETCH(batches, later_row);
            u32 batch = batches[row];
            sorted_batches[position] = batch;
            cell += hash_bits(batch);
        }
        cells[position] = cell & cell_mask;
    }
}
