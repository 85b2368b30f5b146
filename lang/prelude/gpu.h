/* What CUDA and OpenCL share: each thread of the machine is one of the kernel's. */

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
