/* NVRTC and hiprtc. On NVIDIA's GPUs hiprtc is NVRTC, so what differs goes by the hardware. */

#if defined(__AMDGCN__)
/* A native source's functions need no `__device__`, as under NVRTC. */
#pragma clang force_cuda_host_device begin
#define SEPTUM_HIDDEN_ZERO 0u
/* A wavefront may have 64 threads, which are two warps. */
#define SEPTUM_SHUFFLE(value, source) __shfl(value, (int)((source) % 32u), 32)
#define SEPTUM_BALLOT(holds) (u32)(__ballot(holds) >> (__lane_id() & 32u))
#else
#define SEPTUM_IS_NVIDIA 1
/* gpu.h says why. Grids have one dimension. */
#define SEPTUM_HIDDEN_ZERO blockIdx.z
#define SEPTUM_SHUFFLE(value, source) __shfl_sync(0xffffffffu, value, source)
#define SEPTUM_BALLOT(holds) __ballot_sync(0xffffffffu, holds)
#endif

#define septum_f32_as_u32(x) (__float_as_uint(x) ^ SEPTUM_HIDDEN_ZERO)
#define septum_u32_as_f32 __uint_as_float
#define septum_f64_as_u64(x) ((u64)__double_as_longlong(x))
#define septum_u64_as_f64(x) __longlong_as_double((i64)(x))

#define septum_sqrt_f32 sqrtf
#define septum_sqrt_f64 sqrt
#define septum_abs_f32 fabsf
#define septum_abs_f64 fabs
#define septum_fma_f32 fmaf
#define septum_fma_f64 fma
#define septum_count_ones_u32 (u32)__popc

#define septum_thread threadIdx.x
#define SEPTUM_BLOCK blockIdx.x
#define SEPTUM_BLOCKS gridDim.x

#define SEPTUM_BARRIER() __syncthreads()
#define SEPTUM_BLOCK_ANY(value) (__syncthreads_or(value) != 0)
#define SEPTUM_SHARED(type, name, count, label) __shared__ __attribute__((aligned(16))) type name[count]

template <class T> struct septum_same { typedef T type; };
template <class T> struct septum_word { typedef T type; };
template <> struct septum_word<i64> { typedef u64 type; };
#define SEPTUM_LIKE(T) typename septum_same<T>::type

/* CUDA lacks these for signed 64-bit numbers, whose bits come out as those of unsigned ones do. */
#define SEPTUM_ON_BITS(name, native)                                       \
    template <class T> SEPTUM_INLINE T name(T *at, SEPTUM_LIKE(T) value) { \
        typedef typename septum_word<T>::type word;                        \
        return (T)native((word *)at, (word)value);                         \
    }
SEPTUM_ON_BITS(septum_atomic_add, atomicAdd)
SEPTUM_ON_BITS(septum_atomic_and, atomicAnd)
SEPTUM_ON_BITS(septum_atomic_or, atomicOr)
SEPTUM_ON_BITS(septum_atomic_exchange, atomicExch)

template <class T>
SEPTUM_INLINE T septum_atomic_cas(T *at, SEPTUM_LIKE(T) expected, SEPTUM_LIKE(T) value) {
    typedef typename septum_word<T>::type word;
    return (T)atomicCAS((word *)at, (word)expected, (word)value);
}
template <class T> SEPTUM_INLINE T septum_atomic_min(T *at, SEPTUM_LIKE(T) value) { return atomicMin(at, value); }
template <class T> SEPTUM_INLINE T septum_atomic_max(T *at, SEPTUM_LIKE(T) value) { return atomicMax(at, value); }
template <class T> SEPTUM_INLINE T septum_atomic_load(const T *at) { return *(const volatile T *)at; }
template <class T> SEPTUM_INLINE void septum_atomic_store(T *at, SEPTUM_LIKE(T) value) { *(volatile T *)at = value; }
