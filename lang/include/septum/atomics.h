/* Atomics on 32- and 64-bit integers, in a span or a shared array. They order nothing else.
 * Each that changes the value gives the value from before. */

#if defined(SEPTUM_CUDA)

template <class T> struct septum_same { typedef T type; };
template <class T> struct septum_word { typedef T type; };
template <> struct septum_word<i64> { typedef u64 type; };

/* CUDA lacks these for signed 64-bit numbers, whose bits come out the same as those of unsigned ones. */
#define SEPTUM_ON_BITS(name, native)                                                   \
    template <class T> FUNCTION T name(T *at, typename septum_same<T>::type value) {   \
        typedef typename septum_word<T>::type word;                                    \
        return (T)native((word *)at, (word)value);                                     \
    }
SEPTUM_ON_BITS(ATOMIC_ADD, atomicAdd)
SEPTUM_ON_BITS(ATOMIC_AND, atomicAnd)
SEPTUM_ON_BITS(ATOMIC_OR, atomicOr)
SEPTUM_ON_BITS(ATOMIC_EXCHANGE, atomicExch)

template <class T>
FUNCTION T ATOMIC_CAS(T *at, typename septum_same<T>::type expected, typename septum_same<T>::type value) {
    typedef typename septum_word<T>::type word;
    return (T)atomicCAS((word *)at, (word)expected, (word)value);
}
template <class T> FUNCTION T ATOMIC_MIN(T *at, typename septum_same<T>::type value) { return atomicMin(at, value); }
template <class T> FUNCTION T ATOMIC_MAX(T *at, typename septum_same<T>::type value) { return atomicMax(at, value); }
template <class T> FUNCTION T ATOMIC_LOAD(const T *at) { return *(const volatile T *)at; }
template <class T> FUNCTION void ATOMIC_STORE(T *at, typename septum_same<T>::type value) { *(volatile T *)at = value; }

#elif defined(SEPTUM_OPENCL)

#pragma OPENCL EXTENSION cl_khr_global_int32_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_global_int32_extended_atomics : enable
#pragma OPENCL EXTENSION cl_khr_local_int32_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_local_int32_extended_atomics : enable
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

#define ATOMIC_ADD(at, value) atom_add(at, value)
#define ATOMIC_AND(at, value) atom_and(at, value)
#define ATOMIC_OR(at, value) atom_or(at, value)
#define ATOMIC_EXCHANGE(at, value) atom_xchg(at, value)
#define ATOMIC_CAS(at, expected, value) atom_cmpxchg(at, expected, value)
#define ATOMIC_MIN(at, value) atom_min(at, value)
#define ATOMIC_MAX(at, value) atom_max(at, value)
#define ATOMIC_LOAD(at) (*(volatile __typeof__(*(at)) *)(at))
#define ATOMIC_STORE(at, value) ((void)(*(volatile __typeof__(*(at)) *)(at) = (value)))

#elif !defined(SEPTUM_CHECK)

#define ATOMIC_ADD(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#define ATOMIC_AND(at, value) __atomic_fetch_and(at, value, __ATOMIC_RELAXED)
#define ATOMIC_OR(at, value) __atomic_fetch_or(at, value, __ATOMIC_RELAXED)
#define ATOMIC_EXCHANGE(at, value) __atomic_exchange_n(at, value, __ATOMIC_RELAXED)
#define ATOMIC_LOAD(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define ATOMIC_STORE(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)

#define ATOMIC_CAS(at, expected, value) ({                                                          \
    __typeof__(*(at)) septum_cas_seen = (expected);                                                 \
    __atomic_compare_exchange_n(at, &septum_cas_seen, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
    septum_cas_seen; })

#define SEPTUM_ATOMIC_BOUND(at, value, beats) ({                                                    \
    __typeof__(&*(at)) septum_bound_at = (at);                                                      \
    __typeof__(*(at)) septum_bound_new = (value), septum_bound_old = ATOMIC_LOAD(septum_bound_at);  \
    while (septum_bound_new beats septum_bound_old &&                                               \
           !__atomic_compare_exchange_n(septum_bound_at, &septum_bound_old, septum_bound_new, 1,    \
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}                     \
    septum_bound_old; })
#define ATOMIC_MIN(at, value) SEPTUM_ATOMIC_BOUND(at, value, <)
#define ATOMIC_MAX(at, value) SEPTUM_ATOMIC_BOUND(at, value, >)

#endif

/* Adds to a float in a span. The sum depends on the order in which threads arrive. */
#define ATOMIC_ADD_F32(at, value) ((void)float_atomics_need_an_INEXACT_kernel, septum_add_f32(at, value))

FUNCTION f32 septum_add_f32(GLOBAL f32 *at, f32 value) {
#if defined(SEPTUM_CUDA)
    return atomicAdd(at, value);
#else
    GLOBAL u32 *bits = (GLOBAL u32 *)at;
    for (u32 expected = ATOMIC_LOAD(bits);;) {
        u32 seen = ATOMIC_CAS(bits, expected, f32_to_bits(f32_from_bits(expected) + value));
        if (seen == expected) return f32_from_bits(seen);
        expected = seen;
    }
#endif
}
