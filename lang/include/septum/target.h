/* Number types and qualifiers. Exactly one of SEPTUM_CPU, SEPTUM_CUDA and SEPTUM_OPENCL is defined. */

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
typedef double f64;
#endif
typedef long i64;
typedef unsigned long u64;

#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define IN_SHARED __local
#define IN_UNIFORM __constant
#define SEPTUM_RESTRICT restrict

#else

typedef double f64;
typedef long long i64;
typedef unsigned long long u64;

#if defined(SEPTUM_CUDA)
#define FUNCTION static __device__ __forceinline__
#else
#define FUNCTION static inline __attribute__((always_inline, unused))
#endif
#define GLOBAL
#define IN_SHARED
#define IN_UNIFORM
#define SEPTUM_RESTRICT __restrict__

#endif

#if defined(SEPTUM_CPU) && !defined(__cplusplus) && !defined(bool) && __STDC_VERSION__ <= 201710L
#define bool _Bool
#define true 1
#define false 0
#endif

/* Asks for the next loop to be unrolled whole. Arrays that it indexes can then live in registers. */
#if defined(SEPTUM_CPU) && !defined(__clang__)
#define UNROLL _Pragma("GCC unroll 16")
#else
#define UNROLL _Pragma("unroll")
#endif

/* Hints that an element will soon be read or written. It touches no memory, so the index may be past the span. */
#if defined(SEPTUM_CPU)
#define PREFETCH(span, index) __builtin_prefetch((const void *)((u64)(span) + (u64)(index) * sizeof *(span)))
#else
#define PREFETCH(span, index) ((void)0)
#endif
