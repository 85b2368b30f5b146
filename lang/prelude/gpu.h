/* What CUDA, HIP and OpenCL share: each thread of the machine is one of the kernel's. */

/* NVIDIA's compilers, as of CUDA 13.0, make three wrong simplifications. A zero that they cannot see
 * to be one keeps each from applying.
 *
 * - `x < 0.0f ? x : 0.0f` becomes a minimum, which gives -0 for -0. So what is compared is not what
 *   is selected. The sum keeps every value but for the sign of a zero, which no comparison sees.
 * - `(i16)-x` is not cut to 16 bits, so -32768 gives 32768.
 * - The bits of `a < b ? 1.0f : 0.0f` count as 1 or 0 when they are compared as an integer. So
 *   septum_f32_as_u32 has the zero too. */
#if defined(SEPTUM_IS_NVIDIA)
#define SEPTUM_COMPARED(x) ((x) + septum_u32_as_f32(SEPTUM_HIDDEN_ZERO))
#else
#define SEPTUM_COMPARED(x) (x)
#endif
#define SEPTUM_TO_I16(x) (i16)((u32)(x) ^ SEPTUM_HIDDEN_ZERO)

SEPTUM_INLINE f32 septum_guarded_min_f32(f32 a, f32 b) { return SEPTUM_COMPARED(b) < a ? b : a; }
SEPTUM_INLINE f32 septum_guarded_max_f32(f32 a, f32 b) { return a < SEPTUM_COMPARED(b) ? b : a; }

#define SEPTUM_LOOP(type, i, count, step)                                                      \
    for (type septum_end_##i = (count), i = SEPTUM_BLOCK * septum_block_size + septum_thread;  \
         i < septum_end_##i; i += SEPTUM_BLOCKS * septum_block_size)

#define SEPTUM_BLOCK_LOOP(b, count) \
    for (u32 septum_end_##b = (count), b = SEPTUM_BLOCK; b < septum_end_##b; b += SEPTUM_BLOCKS)

#define SEPTUM_THREADS

/* A barrier after which all threads have failed if one has. */
#define SEPTUM_BARRIER_WITH_FAULTS()                                                           \
    if (SEPTUM_BLOCK_ANY(SEPTUM_HAS_FAILED) && !SEPTUM_HAS_FAILED) septum_fault.site = SEPTUM_OTHERS_FAULT

#define SEPTUM_CLEAR_AS(type, name, bytes)                                                     \
    for (u32 septum_i = septum_thread; septum_i < (bytes) / sizeof(type); septum_i += septum_block_size) \
        ((SEPTUM_IN_SHARED type *)(name))[septum_i] = 0u
#define SEPTUM_CLEAR_SHARED(name, bytes) \
    if ((bytes) % 4 == 0) SEPTUM_CLEAR_AS(u32, name, bytes); else SEPTUM_CLEAR_AS(u8, name, bytes)
