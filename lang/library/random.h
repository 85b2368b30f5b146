/* Random numbers from Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw.
 *
 * The seed is its key, and the counter holds the number of a block and of a stream. So what an
 * item draws depends only on its seed and stream, and never on which thread runs it. */

#define PHILOX_ROUNDS 10u
#define PHILOX_FIRST_MULTIPLIER 0xd2511f53u
#define PHILOX_SECOND_MULTIPLIER 0xcd9e8d57u
#define PHILOX_FIRST_KEY_STEP 0x9e3779b9u
#define PHILOX_SECOND_KEY_STEP 0xbb67ae85u

typedef struct {
    u32 a, b, c, d;
} septum_RandomBlock;

typedef struct {
    u64 seed;
    u64 stream;
    u64 next_block;
    /* A queue, of which `a` is drawn next. An array with an index would not stay in registers. */
    septum_RandomBlock words;
    u32 words_left;
} Random;

static septum_RandomBlock septum_philox(u64 seed, u64 stream, u64 block) {
    septum_RandomBlock words = {(u32)block, (u32)(block >> 32), (u32)stream, (u32)(stream >> 32)};
    u32 first_key = (u32)seed;
    u32 second_key = (u32)(seed >> 32);
    for (u32 i = 0u; i < PHILOX_ROUNDS; i++) {
        u64 first = (u64)words.a * PHILOX_FIRST_MULTIPLIER;
        u64 second = (u64)words.c * PHILOX_SECOND_MULTIPLIER;
        words.a = (u32)(second >> 32) ^ words.b ^ first_key;
        words.b = (u32)second;
        words.c = (u32)(first >> 32) ^ words.d ^ second_key;
        words.d = (u32)first;
        first_key += PHILOX_FIRST_KEY_STEP;
        second_key += PHILOX_SECOND_KEY_STEP;
    }
    return words;
}

static Random random_new(u64 seed, u64 stream) {
    Random random = {seed, stream, 0u, {0u, 0u, 0u, 0u}, 0u};
    return random;
}

static u32 random_u32(Random *random) {
    if (random->words_left == 0u) {
        random->words = septum_philox(random->seed, random->stream, random->next_block);
        random->next_block += 1u;
        random->words_left = 4u;
    }
    u32 word = random->words.a;
    random->words.a = random->words.b;
    random->words.b = random->words.c;
    random->words.c = random->words.d;
    random->words_left -= 1u;
    return word;
}

static u64 random_u64(Random *random) {
    u64 low = random_u32(random);
    u64 high = random_u32(random);
    return high << 32 | low;
}

/* The middle of one of 2^23 equal cells. It is exact, so it is never 0 or 1. */
static f32 random_uniform_f32(Random *random) {
    return ((f32)(random_u32(random) >> 9) + 0.5f) * septum_power_of_two_f32(-23);
}

/* Likewise, with 2^52 cells. */
static f64 random_uniform_f64(Random *random) {
    return ((f64)(random_u64(random) >> 12) + 0.5) * septum_power_of_two_f64(-52);
}

/* Box and Muller's method. It never rejects a draw, so lanes and threads stay in step. */
static f32 random_normal_f32(Random *random) {
    /* All 32 bits let the tails reach 6.7 standard deviations, where 23 would end at 5.7. */
    f32 uniform = ((f32)random_u32(random) + 0.5f) * septum_power_of_two_f32(-32);
    f32 radius = sqrt_f32(-2.0f * log_f32(uniform));
    return radius * cos_f32(F32_PI * random_uniform_f32(random));
}

static f64 random_normal_f64(Random *random) {
    const f64 pi = 3.141592653589793;
    f64 radius = sqrt_f64(-2.0 * log_f64(random_uniform_f64(random)));
    return radius * cos_f64(pi * random_uniform_f64(random));
}
