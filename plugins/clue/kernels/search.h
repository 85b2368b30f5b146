/* Walking the cells around a group of points. */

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

/* A point that a group looks at. `extra` has the bits of two more of its columns. */
typedef struct {
    f32 x[MAX_DIMS];
    u32 position, batch, extra[2];
} Candidate;

/* Columns of 32-bit values by position. One that a loop does not use costs nothing. */
typedef struct { GLOBAL const u32 *at[2]; } Extras;
#define EXTRAS(name, first, second) Extras name = {{(GLOBAL const u32 *)(first), (GLOBAL const u32 *)(second)}}

FUNCTION Candidate candidate_at(Points points, Extras extras, u32 dims, u32 j) {
    Candidate it;
    UNROLL for (u32 d = 0u; d < MAX_DIMS; d++) it.x[d] = d < dims ? (points.coords + COLUMN(d, points.count))[j] : 0.0f;
    it.position = j;
    it.batch = points.has_batches ? points.batches[j] : 0u;
    UNROLL for (u32 k = 0u; k < 2u; k++) it.extra[k] = extras.at[k][j];
    return it;
}

/* Runs `body`, whose commas are all in round brackets, for each position from `first` up to `end`.
 * It needs `points`, `extras` and `dims`. */
#define FOR_EACH_SINGLE(it, first, end, body)                                                  \
    for (u32 j = first, j_end = end; j < j_end; j++) {                                         \
        Candidate it = candidate_at(points, extras, dims, j);                                  \
        body                                                                                   \
    }

#if defined(SEPTUM_CUDA)
/* A GPU's search is bound by the number of its loads. In a crowd, four candidates in a row share each. */
FUNCTION void load_four(Candidate *four, Points points, Extras extras, u32 dims, u32 j) {
#define LOAD_FOUR(type, field, span) {                                                         \
    type all = *(const type *)((span) + j);                                                    \
    four[0].field = all.x, four[1].field = all.y, four[2].field = all.z, four[3].field = all.w; }
    UNROLL for (u32 k = 0u; k < 4u; k++) four[k] = {{}, j + k};
    UNROLL for (u32 d = 0u; d < MAX_DIMS; d++) if (d < dims) LOAD_FOUR(float4, x[d], points.coords + COLUMN(d, points.count));
    if (points.has_batches) LOAD_FOUR(uint4, batch, points.batches);
    UNROLL for (u32 k = 0u; k < 2u; k++) LOAD_FOUR(uint4, extra[k], extras.at[k]);
}

#define FOR_EACH_CANDIDATE(it, first, end, body) {                                             \
    u32 next = first, stop = end;                                                              \
    if (stop - next >= 32u) {                                                                  \
        _Pragma("unroll 1") FOR_EACH_SINGLE(it, next, (next + 3u) & ~3u, body)                 \
        _Pragma("unroll 2") for (next = (next + 3u) & ~3u; next + 4u <= stop; next += 4u) {    \
            Candidate four[4];                                                                 \
            load_four(four, points, extras, dims, next);                                       \
            UNROLL for (u32 k = 0u; k < 4u; k++) { Candidate it = four[k]; body }              \
        }                                                                                      \
    }                                                                                          \
    _Pragma("unroll 4") FOR_EACH_SINGLE(it, next, stop, body) }
#else
#define FOR_EACH_CANDIDATE FOR_EACH_SINGLE
#endif

/* The squared distances to a candidate, summed from the last coordinate. */
FUNCTION vf32 squares_to(Points points, const Group *group, u32 dims, bool is_periodic, Candidate it) {
    vf32 sum = SPLAT(vf32, 0.0f);
    UNROLL for (u32 k = 0u; k < MAX_DIMS; k++) {
        u32 d = MAX_DIMS - 1u - k;
        if (d >= dims) continue;
        vf32 apart = group->x[d] - it.x[d];
        /* A coordinate that is not periodic has an infinite period. */
        if (is_periodic) apart = min_vf32(abs_vf32(apart), points.search->period[d] - abs_vf32(apart));
        sum = d + 1u == dims ? apart * apart : apart * apart + sum;
    }
    return sum;
}

/* The same for the point at position `j`. */
FUNCTION vf32 squares_at(Points points, const Group *group, u32 dims, bool is_periodic, u32 j) {
    EXTRAS(unused, points.rows, points.rows);
    return squares_to(points, group, dims, is_periodic, candidate_at(points, unused, dims, j));
}

/* Prebuilt code gets its constants as arguments, so the common shapes have copies of their own. */
#define FOR_SHAPE(call)                                                                        \
    if (dims == 2u && !is_periodic && !points.has_batches) call(2u, false);                    \
    else if (dims == 2u && !is_periodic) call(2u, false);                                      \
    else if (dims == 2u) call(2u, true);                                                       \
    else if (dims == 3u && !is_periodic) call(3u, false);                                      \
    else call(dims, is_periodic != 0u)
