/* OpenCL C 1.2. */

#if defined(__NV_CL_C_VERSION)
#define SEPTUM_IS_NVIDIA 1
#endif

/* gpu.h and division_in_f64.h say why. Grids have one dimension. */
#if defined(SEPTUM_IS_NVIDIA) || defined(SEPTUM_DIVIDE_IN_F64)
#define SEPTUM_HIDDEN_ZERO ((u32)get_group_id(2))
#else
#define SEPTUM_HIDDEN_ZERO 0u
#endif

#define septum_f32_as_u32(x) (as_uint(x) ^ SEPTUM_HIDDEN_ZERO)
#define septum_u32_as_f32 as_float
#define septum_f64_as_u64 as_ulong
#define septum_u64_as_f64 as_double

#define septum_sqrt_f32 sqrt
#define septum_sqrt_f64 sqrt
#define septum_abs_f32 fabs
#define septum_abs_f64 fabs
#define septum_fma_f32 fma
#define septum_fma_f64 fma

#define septum_thread ((u32)get_local_id(0))
#define SEPTUM_BLOCK ((u32)get_group_id(0))
#define SEPTUM_BLOCKS ((u32)get_num_groups(0))

#if defined(POCL_DEVICE_ADDRESS_BITS) && (defined(__x86_64__) || defined(__aarch64__))
/* PoCL 3 takes a branch that directly follows a barrier for one that all threads take alike, and drops
 * its other side. Any instruction between the two prevents that. */
#define SEPTUM_BARRIER() ({ barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); __asm__ volatile(""); })
#else
#define SEPTUM_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif
#define SEPTUM_BLOCK_ANY(value) septum_block_any(&septum_vote, value)
#define SEPTUM_SHARED(type, name, count, label) __local type name[count] __attribute__((aligned(16)))

SEPTUM_INLINE bool septum_block_any(volatile __local u32 *vote, bool mine) {
    if (septum_thread == 0u) *vote = 0u;
    SEPTUM_BARRIER();
    if (mine) *vote = 1u;
    SEPTUM_BARRIER();
    bool any = *vote != 0u;
    SEPTUM_BARRIER();
    return any;
}

#pragma OPENCL EXTENSION cl_khr_global_int32_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_global_int32_extended_atomics : enable
#pragma OPENCL EXTENSION cl_khr_local_int32_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_local_int32_extended_atomics : enable
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#else
#define SEPTUM_LACKS_WIDE_ATOMICS 1
#endif

#define septum_atomic_add(at, value) atom_add(at, value)
#define septum_atomic_and(at, value) atom_and(at, value)
#define septum_atomic_or(at, value) atom_or(at, value)
#define septum_atomic_exchange(at, value) atom_xchg(at, value)
#define septum_atomic_cas(at, expected, value) atom_cmpxchg(at, expected, value)
#define septum_atomic_min(at, value) atom_min(at, value)
#define septum_atomic_max(at, value) atom_max(at, value)
#define septum_atomic_load(at) (*(volatile __typeof__(*(at)) *)(at))
#define septum_atomic_store(at, value) ((void)(*(volatile __typeof__(*(at)) *)(at) = (value)))
