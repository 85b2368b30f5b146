/* The limits, the layout of the points, and the float bit patterns that all of CLUE shares. */

/* A STRUCT takes only literal lengths, so each spells these out. The host fills its arrays from the
 * constants, and does not compile if they differ. */
#define MAX_DIMS 10u
/* The grid and the tree's curve use at most this many of the dimensions. */
#define MAX_AXES 3u

/* The sorted coordinates are stored column after column. */
#define COLUMN_START(dim, count) ((dim) * (count))

#define BATCH_OF(i) (LEN(batches) != 0u ? batches[i] : 0u)

/* How many rows ahead a loop prefetches its random accesses. */
#define PREFETCH_DISTANCE 128u

/* The fields of an f32. */
#define SIGN_BIT 0x80000000u
#define MAGNITUDE_MASK 0x7fffffffu
#define EXPONENT_MASK 0x7f800000u
#define MANTISSA_MASK 0x007fffffu
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
/* The exponent of the smallest subnormal. */
#define MIN_EXPONENT (-149)
#define INFINITY_BITS EXPONENT_MASK

#define MAGNITUDE_BITS(x) (f32_to_bits(x) & MAGNITUDE_MASK)
#define IS_FINITE(lanes) ((vf32_to_bits(lanes) & EXPONENT_MASK) != EXPONENT_MASK)

/* Loading first avoids contention for the cache line once the flag is set. */
FUNCTION void set_flag(GLOBAL u32 *flag) {
    if (ATOMIC_LOAD(flag) == 0u) ATOMIC_STORE(flag, 1u);
}
