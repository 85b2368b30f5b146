/* Number types and qualifiers. Exactly one of SEPTUM_CPU, SEPTUM_CUDA, SEPTUM_HIP and SEPTUM_OPENCL is defined. */

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef float f32;

#if defined(SEPTUM_OPENCL)

#ifndef SEPTUM_FAST_MATH
#pragma OPENCL FP_CONTRACT OFF
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SEPTUM_HAS_F64 1
typedef double f64;
#endif
typedef long i64;
typedef unsigned long u64;

#define SEPTUM_FUNCTION static inline
#define SEPTUM_INLINE static inline __attribute__((always_inline))
#define SEPTUM_GLOBAL __global
#define SEPTUM_IN_SHARED __local
#define SEPTUM_IN_UNIFORM __constant
#define SEPTUM_TABLE __constant
#define SEPTUM_RESTRICT restrict

#else

#define SEPTUM_HAS_F64 1
typedef double f64;
typedef long long i64;
typedef unsigned long long u64;

#if defined(SEPTUM_CUDA) || defined(SEPTUM_HIP)
#define SEPTUM_FUNCTION static __device__ inline
#define SEPTUM_INLINE static __device__ __forceinline__
#define SEPTUM_TABLE static __device__ const
#else
#define SEPTUM_FUNCTION static inline __attribute__((unused))
#define SEPTUM_INLINE static inline __attribute__((always_inline, unused))
#define SEPTUM_TABLE static const
#endif
#define SEPTUM_GLOBAL
#define SEPTUM_IN_SHARED
#define SEPTUM_IN_UNIFORM
#define SEPTUM_RESTRICT __restrict__

#endif

#if defined(SEPTUM_CPU) && !defined(__cplusplus) && __STDC_VERSION__ <= 201710L
#define bool _Bool
#define true 1
#define false 0
#endif

/* With one lane, a comparison of two lanes is one of a number with itself. */
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wtautological-compare"
#endif

#define SEPTUM_PRAGMA(words) _Pragma(#words)
#if defined(SEPTUM_CPU) && !defined(__clang__)
#define SEPTUM_UNROLL SEPTUM_PRAGMA(GCC unroll 16)
#define SEPTUM_UNROLL_BY(count) SEPTUM_PRAGMA(GCC unroll count)
#else
#define SEPTUM_UNROLL SEPTUM_PRAGMA(unroll)
#define SEPTUM_UNROLL_BY(count) SEPTUM_PRAGMA(unroll count)
#endif

#if defined(SEPTUM_CPU)
#define SEPTUM_LIKELY(condition) __builtin_expect(condition, 1)
#else
#define SEPTUM_LIKELY(condition) (condition)
#endif
