/* Large angles in quarter turns, modulo 4. An angle is a whole number times a power of two, and
 * that power says which bits of 2 / pi matter: earlier ones only add whole turns. */

/* 64 bits of 2 / pi, from bit `at` on. Bit 64 is the first after the point. */
static u64 septum_two_over_pi(u32 at) {
    u32 word = MIN(at / 64u, TWO_OVER_PI_WORDS - 2u);
    u32 skipped = at % 64u;
    /* In two steps, since a shift by 64 would be one by 0. */
    u64 from_next = septum_two_over_pi_words[word + 1u] >> 1 >> (63u - skipped);
    return septum_two_over_pi_words[word] << skipped | from_next;
}

/* Quarter turns in fixed point have 2 bits before the point, and this many after it. */
#define TURN_POINT 62
#define TURN_UNIT 2.168404344971009e-19f /* 2^-62 */

static u64 septum_nearest_quarter(u64 turns) {
    return (turns + ((u64)1 << (TURN_POINT - 1))) >> TURN_POINT;
}

/* A large finite x in quarter turns, with enough bits for an f32. */
static u64 septum_quarter_turns(f32 x) {
    u64 digits = (f32_to_bits(x) & 0x007fffffu) | 0x00800000u;
    i32 twos = (i32)(f32_to_bits(x) >> 23) - (127 + 23);
    u32 at = (u32)(twos + TURN_POINT);
    u64 further = septum_two_over_pi(at + 64u) >> 32;
    return digits * septum_two_over_pi(at) + (digits * further >> 32);
}

/* The same with 64 further bits, since an f64 can be within 2^-61 of a quarter turn. */
typedef struct {
    u64 high, low;
} septum_LongTurns;

/* The angle is digits * 2^twos. */
static septum_LongTurns septum_long_quarter_turns(u64 digits, i32 twos) {
    u32 at = (u32)(twos + TURN_POINT);
    u64 first = septum_two_over_pi(at);
    u64 second = septum_two_over_pi(at + 64u);
    u64 from_third = septum_high_product(digits, septum_two_over_pi(at + 128u));

    septum_LongTurns turns;
    turns.low = digits * second + from_third;
    u64 carry = turns.low < from_third ? 1u : 0u;
    turns.high = digits * first + septum_high_product(digits, second) + carry;
    return turns;
}
