/* The neighbour search: visits the points in the cells around a group of points.
 * A "square" is a squared distance. */

/* Three ranges along the first axis for each of up to 13 x 13 cells along the others, and one more
 * for a range that the end of the table splits. */
#define MAX_RANGES 508u

/* The cells within one radius of a point. */
STRUCT(Search,
       /* The length of the table of cells, which is a power of two. */
       FIELD(u32, cell_count),
       /* The ranges count from this many cells before the point's own. */
       FIELD(u32, lead_cells),
       FIELD(u32, range_count),
       /* For each of MAX_DIMS. It is infinite for a coordinate that is not periodic. */
       FIELD(f32, period, 10),
       /* For each of MAX_RANGES, in order: the cells from `begin` up to `end`. */
       FIELD(u32, begin, 508),
       FIELD(u32, end, 508));

/* The sorted points. */
typedef struct {
    IN_UNIFORM const Search *search;
    /* By cell: its first position. */
    GLOBAL const u32 *cell_starts;
    /* The other spans are by position. */
    GLOBAL const u32 *cells;
    GLOBAL const u32 *rows;
    GLOBAL const u32 *batches;
    GLOBAL const f32 *coords;
    u32 count;
    bool has_batches;
} Points;

/* Initialises Points from a kernel's parameters of the same names. */
#define POINTS_FROM_PARAMETERS                                                                     \
    {search, cell_starts, cells, rows, batches, coords, LEN(rows), LEN(batches) != 0u}

/* Points at consecutive positions, one in each lane, which test the same candidates together. */
typedef struct {
    vf32 x[MAX_DIMS];
    vu32 batch;
    /* The cell at which the first point's search starts. */
    u32 origin;
    /* How many cells later the last point's search starts. */
    u32 spread;
} Group;

FUNCTION void load_group(Group *group, Points points, u32 dims, u32 first, u32 count) {
    vmask live = LANE_INDEX < count;
    UNROLL for (u32 d = 0u; d < MAX_DIMS; d++) {
        group->x[d] = d < dims ? LOAD(points.coords + COLUMN_START(d, points.count), first, live)
                               : SPLAT(vf32, 0.0f);
    }
    group->batch = points.has_batches ? LOAD(points.batches, first, live) : SPLAT(vu32, 0u);
    u32 cell = points.cells[first];
    group->origin = cell - points.search->lead_cells;
    group->spread = LANES == 1 ? 0u : points.cells[first + count - 1u] - cell;
}

/* The positions from `first` up to `end`, which are those of `cell_count` consecutive cells. */
typedef struct {
    u32 first;
    u32 end;
    u32 cell_count;
} Run;

/* The cells from `offset` up to the end of a range, or of the table if that comes first. */
FUNCTION Run run_at(Points points, const Group *group, u32 range, u32 offset) {
    u32 table_len = points.search->cell_count;
    u32 end = MIN(points.search->end[range] + group->spread, table_len);
    u32 cell = (group->origin + offset) & (table_len - 1u);
    u32 cell_count = offset < end ? MIN(end - offset, table_len - cell) : 0u;
    Run run = {0u, 0u, cell_count};
    if (cell_count != 0u) {
        run.first = points.cell_starts[cell];
        run.end = points.cell_starts[cell + cell_count];
    }
    return run;
}

/* Visits every cell that a point of the group must search. The group's spread can make ranges
 * overlap, so `offset` never goes back, and no cell is visited twice. */
#define FOR_EACH_RUN(run, points, group)                                                           \
    for (u32 range = 0u, offset = 0u; range < points.search->range_count; range++)                 \
        for (Run run = run_at(points, group, range,                                                \
                              offset = MAX(offset, points.search->begin[range]));                  \
             run.cell_count != 0u;                                                                 \
             run = run_at(points, group, range, offset += run.cell_count))

/* Two columns of 32-bit values by position, which are loaded with each candidate. One that a loop
 * does not use costs nothing. */
#define EXTRA_COLUMNS 2u
typedef struct {
    GLOBAL const u32 *columns[EXTRA_COLUMNS];
} Extras;

#define EXTRAS_FROM(first, second) {{(GLOBAL const u32 *)(first), (GLOBAL const u32 *)(second)}}

/* A point that a group tests. */
typedef struct {
    f32 x[MAX_DIMS];
    u32 position;
    u32 batch;
    /* The bits of its values in the Extras. */
    u32 extra[EXTRA_COLUMNS];
} Candidate;

/* The point that is `ahead` positions after `j`. A constant `ahead` costs no arithmetic. */
FUNCTION Candidate load_candidate(Points points, Extras extras, u32 dims, u32 j, u32 ahead) {
    Candidate candidate;
    UNROLL for (u32 d = 0u; d < MAX_DIMS; d++) {
        candidate.x[d] = d < dims ? (points.coords + COLUMN_START(d, points.count) + j)[ahead] : 0.0f;
    }
    candidate.position = j + ahead;
    candidate.batch = points.has_batches ? (points.batches + j)[ahead] : 0u;
    UNROLL for (u32 k = 0u; k < EXTRA_COLUMNS; k++) {
        candidate.extra[k] = (extras.columns[k] + j)[ahead];
    }
    return candidate;
}

/* FOR_EACH_CANDIDATE runs `body` for each position from `first` up to `end`. It needs `points`,
 * `extras` and `dims` in scope, and every comma in `body` must be inside parentheses.
 * This is its plain form, which loads one candidate at a time. */
#define FOR_EACH_SINGLE(candidate, first, end, body)                                               \
    for (u32 j = first, j_end = end; j < j_end; j++) {                                             \
        Candidate candidate = load_candidate(points, extras, dims, j, 0u);                         \
        body                                                                                       \
    }

#if SEPTUM_HAS_WARPS
/* On a GPU the wait for loads limits the search. So of a long run, several candidates are loaded
 * before the first of them is tested. With many dimensions they would not fit in registers. */
#define MIN_LONG_RUN 32u
#define LOADED_TOGETHER 8u

#define FOR_EACH_CANDIDATE(candidate, first, end, body)                                            \
    {                                                                                              \
        u32 next = first;                                                                          \
        u32 stop = end;                                                                            \
        if (dims <= MAX_AXES && stop - next >= MIN_LONG_RUN) {                                     \
            _Pragma("unroll 1") for (; next + LOADED_TOGETHER <= stop; next += LOADED_TOGETHER) {  \
                Candidate loaded[LOADED_TOGETHER];                                                 \
                UNROLL for (u32 k = 0u; k < LOADED_TOGETHER; k++) {                                \
                    loaded[k] = load_candidate(points, extras, dims, next, k);                     \
                }                                                                                  \
                UNROLL for (u32 k = 0u; k < LOADED_TOGETHER; k++) {                                \
                    Candidate candidate = loaded[k];                                               \
                    body                                                                           \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        _Pragma("unroll 4") FOR_EACH_SINGLE(candidate, next, stop, body)                           \
    }
#else
#define FOR_EACH_CANDIDATE FOR_EACH_SINGLE
#endif

/* The squared distances from a group to a candidate, summed from the last coordinate. */
FUNCTION vf32 squares_to(Points points, const Group *group, u32 dims, bool is_periodic,
                         Candidate candidate) {
    vf32 sum = SPLAT(vf32, 0.0f);
    UNROLL for (u32 k = 0u; k < MAX_DIMS; k++) {
        u32 d = MAX_DIMS - 1u - k;
        if (d >= dims) continue;
        vf32 diff = group->x[d] - candidate.x[d];
        if (is_periodic) diff = min_vf32(abs_vf32(diff), points.search->period[d] - abs_vf32(diff));
        sum = d + 1u == dims ? diff * diff : diff * diff + sum;
    }
    return sum;
}

/* The same for the point at position `j`. */
FUNCTION vf32 squares_at(Points points, const Group *group, u32 dims, bool is_periodic, u32 j) {
    Extras unused = EXTRAS_FROM(points.rows, points.rows);
    return squares_to(points, group, dims, is_periodic, load_candidate(points, unused, dims, j, 0u));
}

/* Expands `call(dims, is_periodic)` with literals for the common cases. Prebuilt code gets its
 * constants as arguments, so it would not be specialised otherwise. The first two calls differ in
 * what the compiler knows about `points.has_batches`. */
#define SPECIALISE(call)                                                                           \
    if (dims == 2u && !is_periodic && !points.has_batches) {                                       \
        call(2u, false);                                                                           \
    } else if (dims == 2u && !is_periodic) {                                                       \
        call(2u, false);                                                                           \
    } else if (dims == 2u) {                                                                       \
        call(2u, true);                                                                            \
    } else if (dims == 3u && !is_periodic) {                                                       \
        call(3u, false);                                                                           \
    } else {                                                                                       \
        call(dims, is_periodic != 0u);                                                             \
    }
