/* Sizes and bit counts of integers. A count of leading or trailing zeros in 0 is the width. */

static i64 labs(i64 x) { return x < 0 ? -x : x; }
static i64 llabs(i64 x) { return labs(x); }

static i32 __builtin_popcount(u32 x) {
#if SEPTUM_HAS_WARPS
    return (i32)septum_count_ones(x);
#else
    u32 in_twos = x - (x >> 1 & 0x55555555u);
    u32 in_fours = (in_twos & 0x33333333u) + (in_twos >> 2 & 0x33333333u);
    u32 in_bytes = (in_fours + (in_fours >> 4)) & 0x0f0f0f0fu;
    /* The product adds all four bytes into the highest. */
    return (i32)(in_bytes * 0x01010101u >> 24);
#endif
}

static i32 __builtin_clz(u32 x) {
    /* Set every bit below the highest one. */
    x |= x >> 1;
    x |= x >> 2;
    x |= x >> 4;
    x |= x >> 8;
    x |= x >> 16;
    return __builtin_popcount(~x);
}

static i32 __builtin_ctz(u32 x) { return __builtin_popcount(~x & (x - 1u)); }

static i32 __builtin_popcountl(u64 x) {
    return __builtin_popcount((u32)x) + __builtin_popcount((u32)(x >> 32));
}

static i32 __builtin_clzl(u64 x) {
    u32 high = (u32)(x >> 32);
    return high != 0u ? __builtin_clz(high) : 32 + __builtin_clz((u32)x);
}

static i32 __builtin_ctzl(u64 x) { return __builtin_popcountl(~x & (x - 1u)); }

static i32 __builtin_popcountll(u64 x) { return __builtin_popcountl(x); }
static i32 __builtin_clzll(u64 x) { return __builtin_clzl(x); }
static i32 __builtin_ctzll(u64 x) { return __builtin_ctzl(x); }

/* The upper half of the 128-bit product. */
static u64 septum_high_product(u64 a, u64 b) {
    u64 low = (a & U32_MAX) * (b & U32_MAX);
    u64 first_middle = (a >> 32) * (b & U32_MAX) + (low >> 32);
    u64 second_middle = (a & U32_MAX) * (b >> 32) + (first_middle & U32_MAX);
    return (a >> 32) * (b >> 32) + (first_middle >> 32) + (second_middle >> 32);
}
