/* Sums that no order can change. An accumulator is one long number in fixed point, whose unit is
 * the least float. Each of its limbs stands for a few bits of that, and has room for the carries of
 * 2^34 terms. So adding is adding integers, and only the rounding at the end carries.
 *
 * The last three limbs count the terms that are not finite. src/exact_sum.rs has the two structs. */

/* With so few bits to a limb, an f32 is one atomic. */
#define F32_LIMB_BITS 4u
#define F32_LIMBS 64u
/* An f64 is three. */
#define F64_LIMB_BITS 28u
#define F64_LIMBS 76u

#define POSITIVE_INFINITIES 0u
#define NEGATIVE_INFINITIES 1u
#define NANS 2u

static void septum_EXACT_ADD_ExactSum(ExactSum *sum, f32 x) {
    u32 bits = f32_to_bits(x);
    bool is_negative = bits >> 31 != 0u;
    u32 exponent = bits >> 23 & 0xffu;
    u32 fraction = bits & 0x007fffffu;

    /* x is `digits` times 2^position units. */
    u32 digits = exponent == 0u ? fraction : fraction | 0x00800000u;
    u32 position = MAX(exponent, 1u) - 1u;
    u32 limb = position / F32_LIMB_BITS;
    i32 size = (i32)(digits << position % F32_LIMB_BITS);
    i32 term = is_negative ? -size : size;
    if (exponent == 0xffu) {
        limb = F32_LIMBS + (fraction != 0u ? NANS : is_negative ? NEGATIVE_INFINITIES : POSITIVE_INFINITIES);
        term = 1;
    }
    ATOMIC_ADD(&sum->limbs[limb], term);
}

static void septum_EXACT_ADD_ExactSum64(ExactSum64 *sum, f64 x) {
    u64 bits = f64_to_bits(x);
    bool is_negative = bits >> 63 != 0u;
    u32 exponent = (u32)(bits >> 52) & 0x7ffu;
    u64 fraction = bits & 0x000ffffffffffffful;
    if (exponent == 0x7ffu) {
        u32 kind = fraction != 0u ? NANS : is_negative ? NEGATIVE_INFINITIES : POSITIVE_INFINITIES;
        ATOMIC_ADD(&sum->limbs[F64_LIMBS + kind], 1);
        return;
    }

    u64 digits = exponent == 0u ? fraction : fraction | 0x0010000000000000ul;
    u32 position = MAX(exponent, 1u) - 1u;
    u32 limb = position / F64_LIMB_BITS;
    u32 shift = position % F64_LIMB_BITS;
    const u64 limb_mask = ((u64)1 << F64_LIMB_BITS) - 1u;
    i64 low = (i64)(digits << shift & limb_mask);
    i64 middle = (i64)(digits >> (F64_LIMB_BITS - shift) & limb_mask);
    i64 high = (i64)(digits >> (2u * F64_LIMB_BITS - shift));
    /* All ones for a negative term. A branch would be mispredicted where weights have both signs. */
    i64 sign = -(i64)is_negative;
    ATOMIC_ADD(&sum->limbs[limb], (low ^ sign) - sign);
    ATOMIC_ADD(&sum->limbs[limb + 1u], (middle ^ sign) - sign);
    ATOMIC_ADD(&sum->limbs[limb + 2u], (high ^ sign) - sign);
}

#define MERGE(name, accumulator)                                                               \
    static void name(accumulator *sum, const accumulator *other) {                             \
        for (u32 i = 0u; i < LEN(sum->limbs); i++) {                                           \
            if (other->limbs[i] != 0) ATOMIC_ADD(&sum->limbs[i], other->limbs[i]);             \
        }                                                                                      \
    }
MERGE(septum_merge_ExactSum, ExactSum)
MERGE(septum_merge_ExactSum64, ExactSum64)

/* A sum is `digits` times 2^twos, with this sign. If it is not finite it is `special`. */
typedef struct {
    u64 digits;
    i32 twos;
    bool is_negative;
    f32 special;
} septum_RoundedSum;

/* The limbs of either accumulator, and those that its carries can reach. */
#define MOST_CARRIED_LIMBS 80u

/* Rounds to the nearest number of `precision` bits, of which none is worth less than 2^least_twos.
 * The unit of the limbs is 2^unit_twos. */
static septum_RoundedSum septum_round_limbs(const i64 *limbs, u32 count, u32 limb_bits, i32 unit_twos,
                                            i32 precision, i32 least_twos) {
    septum_RoundedSum rounded = {0u, 0, false, 0.0f};
    if (limbs[count + POSITIVE_INFINITIES] != 0) rounded.special = F32_INFINITY;
    if (limbs[count + NEGATIVE_INFINITIES] != 0) rounded.special -= F32_INFINITY;
    if (limbs[count + NANS] != 0 || rounded.special != rounded.special) rounded.special = F32_NAN;

    i64 carry = 0;
    for (u32 i = 0u; i < count; i++) carry = (carry + limbs[i]) >> limb_bits;
    rounded.is_negative = carry < 0;

    /* The size of the sum, with no more than `limb_bits` in each word. */
    u32 words[MOST_CARRIED_LIMBS];
    i32 highest_bit = -1;
    carry = 0;
    for (u32 i = 0u; i < MOST_CARRIED_LIMBS; i++) {
        if (i < count) carry += rounded.is_negative ? -limbs[i] : limbs[i];
        words[i] = (u32)carry & ((1u << limb_bits) - 1u);
        carry >>= limb_bits;
        if (words[i] != 0u) highest_bit = (i32)(i * limb_bits) + 31 - __builtin_clz(words[i]);
    }

    i32 lowest_kept_bit = MAX(MAX(highest_bit + 1 - precision, least_twos - unit_twos), 0);
    rounded.twos = unit_twos + lowest_kept_bit;
    for (i32 bit = highest_bit; bit >= lowest_kept_bit; bit--) {
        rounded.digits = 2u * rounded.digits + (words[(u32)bit / limb_bits] >> (u32)bit % limb_bits & 1u);
    }
    if (lowest_kept_bit == 0) return rounded;

    u32 half_word = (u32)(lowest_kept_bit - 1) / limb_bits;
    u32 half = 1u << (u32)(lowest_kept_bit - 1) % limb_bits;
    bool has_more = (words[half_word] & (half - 1u)) != 0u;
    for (u32 i = 0u; i < half_word; i++) has_more |= words[i] != 0u;
    bool is_odd = (rounded.digits & 1u) != 0u;
    if ((words[half_word] & half) != 0u && (has_more || is_odd)) rounded.digits++;
    return rounded;
}

static f32 septum_sum_as_f32(const i64 *limbs, u32 count, u32 limb_bits, i32 unit_twos) {
    septum_RoundedSum sum = septum_round_limbs(limbs, count, limb_bits, unit_twos, 24, -149);
    if (sum.special != 0.0f) return sum.special;
    f32 size = ldexp_f32((f32)(u32)sum.digits, sum.twos);
    return sum.is_negative ? -size : size;
}

static f64 septum_sum_as_f64(const i64 *limbs, u32 count, u32 limb_bits, i32 unit_twos) {
    septum_RoundedSum sum = septum_round_limbs(limbs, count, limb_bits, unit_twos, 53, -1074);
    if (sum.special != 0.0f) return (f64)sum.special;
    f64 size = ldexp_f64((f64)sum.digits, sum.twos);
    return sum.is_negative ? -size : size;
}

static f32 septum_EXACT_F32_ExactSum(const ExactSum *sum) {
    return septum_sum_as_f32(sum->limbs, F32_LIMBS, F32_LIMB_BITS, -149);
}

static f64 septum_EXACT_F64_ExactSum(const ExactSum *sum) {
    return septum_sum_as_f64(sum->limbs, F32_LIMBS, F32_LIMB_BITS, -149);
}

static f32 septum_EXACT_F32_ExactSum64(const ExactSum64 *sum) {
    return septum_sum_as_f32(sum->limbs, F64_LIMBS, F64_LIMB_BITS, -1074);
}

static f64 septum_EXACT_F64_ExactSum64(const ExactSum64 *sum) {
    return septum_sum_as_f64(sum->limbs, F64_LIMBS, F64_LIMB_BITS, -1074);
}
