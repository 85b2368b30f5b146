/* For the checking backend, which compiles with -fsanitize=thread and is itself the sanitizer's library.
 * Each access to memory, and each change of the thread that a GPU would have at work, is told to one hook. */

enum { SEPTUM_READ, SEPTUM_WRITE, SEPTUM_ATOMIC_READ, SEPTUM_ATOMIC_WRITE, SEPTUM_ITEM, SEPTUM_NEW_BLOCK, SEPTUM_PHASE, SEPTUM_NEW_SHARED };

typedef u64 (*SeptumHook)(u32 event, u64 a, u64 b, u64 c, const char *name);
static SeptumHook septum_hook;

#define SEPTUM_UNSEEN __attribute__((no_sanitize("thread"), noinline))

SEPTUM_UNSEEN static u64 septum_tell(u32 event, u64 a, u64 b, u64 c, const char *name) {
    return septum_hook ? septum_hook(event, a, b, c, name) : 0u;
}

/* The hook's address lies behind the status table. */
SEPTUM_UNSEEN static void septum_find_hook(u32 *status) {
    septum_hook = *(SeptumHook *)(status + SEPTUM_TICKET_MODULUS * SEPTUM_TICKET_STRIDE);
}

#if defined(__cplusplus)
#define SEPTUM_TSAN extern "C" __attribute__((used)) SEPTUM_UNSEEN
#else
#define SEPTUM_TSAN __attribute__((used)) SEPTUM_UNSEEN
#endif

SEPTUM_TSAN void __tsan_init(void) {}
SEPTUM_TSAN void __tsan_func_entry(void *from) {}
SEPTUM_TSAN void __tsan_func_exit(void *from) {}
SEPTUM_TSAN void __tsan_read_range(void *at, long size) { septum_tell(SEPTUM_READ, (u64)at, size, 0u, 0); }
SEPTUM_TSAN void __tsan_write_range(void *at, long size) { septum_tell(SEPTUM_WRITE, (u64)at, size, 0u, 0); }

#define SEPTUM_PLAIN(prefix, size)                                                                            \
    SEPTUM_TSAN void prefix##read##size(void *at) { septum_tell(SEPTUM_READ, (u64)at, size, 0u, 0); }         \
    SEPTUM_TSAN void prefix##write##size(void *at) { septum_tell(SEPTUM_WRITE, (u64)at, size, 0u, 0); }
#define SEPTUM_SIZES(prefix) \
    SEPTUM_PLAIN(prefix, 1) SEPTUM_PLAIN(prefix, 2) SEPTUM_PLAIN(prefix, 4) SEPTUM_PLAIN(prefix, 8) SEPTUM_PLAIN(prefix, 16)
SEPTUM_SIZES(__tsan_)
SEPTUM_SIZES(__tsan_unaligned_)

/* One thread of the machine runs the whole launch, so an atomic is a plain change that the hook is told of. */

SEPTUM_UNSEEN static u64 septum_peek(const volatile void *at, u64 size, u32 event) {
    septum_tell(event, (u64)at, size, 0u, 0);
    return size == 8u ? *(const volatile u64 *)at : *(const volatile u32 *)at;
}

SEPTUM_UNSEEN static void septum_poke(volatile void *at, u64 size, u64 bits) {
    if (size == 8u) *(volatile u64 *)at = bits;
    else *(volatile u32 *)at = (u32)bits;
}

#define SEPTUM_CHANGE(at, value, change) ({                                                          \
    __typeof__(&*(at)) septum_at = (at);                                                             \
    __typeof__(*(at)) septum_new = (value), septum_old = septum_peek(septum_at, sizeof *(at), SEPTUM_ATOMIC_WRITE); \
    septum_poke(septum_at, sizeof *(at), (u64)(change));                                             \
    septum_old; })
#define septum_atomic_add(at, value) SEPTUM_CHANGE(at, value, (u64)septum_old + (u64)septum_new)
#define septum_atomic_and(at, value) SEPTUM_CHANGE(at, value, septum_old & septum_new)
#define septum_atomic_or(at, value) SEPTUM_CHANGE(at, value, septum_old | septum_new)
#define septum_atomic_exchange(at, value) SEPTUM_CHANGE(at, value, septum_new)
#define septum_atomic_cas(at, expected, value) SEPTUM_CHANGE(at, value, septum_old == (expected) ? septum_new : septum_old)
#define septum_atomic_min(at, value) SEPTUM_CHANGE(at, value, septum_new < septum_old ? septum_new : septum_old)
#define septum_atomic_max(at, value) SEPTUM_CHANGE(at, value, septum_old < septum_new ? septum_new : septum_old)
#define septum_atomic_load(at) ((__typeof__(*(at) + 0))septum_peek(at, sizeof *(at), SEPTUM_ATOMIC_READ))
#define septum_atomic_store(at, value) ((void)septum_atomic_exchange(at, value))

/* As on a GPU, a thread takes every so many items. The hook says which thread comes next. */
#define SEPTUM_LOOP(type, i, count, step)                                                      \
    for (type septum_end_##i = (count), septum_start_##i = septum_first * septum_block_size, septum_k_##i = 0u, i; \
         septum_start_##i < septum_end_##i;                                                    \
         ++septum_k_##i == septum_block_size ? septum_k_##i = 0u, septum_start_##i += septum_blocks * septum_block_size : 0u) \
        if (i = (type)septum_tell(SEPTUM_ITEM, septum_start_##i, septum_k_##i, septum_block_size, 0), i >= septum_end_##i) {} else

#define SEPTUM_BLOCK_LOOP(b, count)                                                            \
    for (u32 septum_end_##b = (count), b = septum_first;                                       \
         b < septum_end_##b && (septum_tell(SEPTUM_NEW_BLOCK, b, 0u, 0u, 0), 1); b += septum_blocks)

#define SEPTUM_THREADS                                                                         \
    for (u32 septum_k = 0u, septum_thread;                                                     \
         (septum_thread = (u32)septum_tell(SEPTUM_PHASE, septum_k, septum_block_size, 0u, 0)) < septum_block_size; septum_k++)

/* The hook takes the turn after the last thread's for a barrier. */
#define SEPTUM_BARRIER() septum_tell(SEPTUM_PHASE, septum_block_size, septum_block_size, 0u, 0)

/* With room on both sides, in which any access is out of bounds. */
#define SEPTUM_SHARED(type, name, count, label)                                                \
    type septum_room_##name[3 * (count)] __attribute__((aligned(64)));                         \
    type *const name = (type *)septum_tell(SEPTUM_NEW_SHARED, (u64)(septum_room_##name + (count)), count, sizeof(type), label)

SEPTUM_UNSEEN static void septum_clear(volatile u8 *bytes, u64 count) {
    for (u64 i = 0u; i < count; i++) bytes[i] = 0u;
}
#define SEPTUM_CLEAR_SHARED(name, bytes) septum_clear((u8 *)(name), bytes)
