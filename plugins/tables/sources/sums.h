/* Exact sums, and what merging needs of them. */

/* A 64-bit integer is added in two halves, each of which a double holds. */
#define ADD_NUMBER(sum, number)                                                                    \
    _Generic((number), i64: add_i64(sum, number), u64: add_u64(sum, number),                       \
             default: EXACT_ADD(sum, (f64)(number)))

static void add_i64(ExactSum64 *sum, i64 number) {
    EXACT_ADD(sum, (f64)(number >> 32) * 0x1p32);
    EXACT_ADD(sum, (f64)(u32)number);
}

static void add_u64(ExactSum64 *sum, u64 number) {
    EXACT_ADD(sum, (f64)(number >> 32) * 0x1p32);
    EXACT_ADD(sum, (f64)(u32)number);
}

/* The parameters of a kernel that rounds a sum for each row. */
#define SUM_OUTPUTS                                                                                \
    OUT(f64, rounded), OUT(f64, terms), VALUE(u32, terms_per_sum), INOUT(u32, most_terms)

/* Unless `room` is 0, writes that many terms whose exact sum is `rest`, which it uses up. Raises
 * `most_terms` to the number that this takes. */
static void write_terms(ExactSum64 *rest, f64 *terms, u32 room, u32 *most_terms) {
    if (room == 0u) return;
    u32 count = 0u;
    for (f64 term = EXACT_F64(rest); term != 0.0; term = EXACT_F64(rest)) {
        if (count < room) terms[count] = term;
        count++;
        if (!isfinite(term)) break;
        EXACT_ADD(rest, -term);
    }
    if (count > room) ATOMIC_MAX(most_terms, count);
    for (; count < room; count++) terms[count] = 0.0;
}
