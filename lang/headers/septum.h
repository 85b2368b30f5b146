/* The macros that every kernel source has. The rest of the language is built into the compiler. */
#pragma once

#define __STDC__ 1
#define __STDC_VERSION__ 201112L

/* Native sources need these words. In any other, they change nothing. */
#define FUNCTION static
#define GLOBAL
#define IN_SHARED
#define IN_UNIFORM

#define true 1
#define false 0
#define NULL ((void *)0)

#define I32_MAX 0x7fffffff
#define I32_MIN (-I32_MAX - 1)
#define U32_MAX 0xffffffffu
#define I64_MAX 0x7fffffffffffffffl
#define I64_MIN (-I64_MAX - 1)
#define U64_MAX 0xfffffffffffffffful

#define F32_INFINITY f32_from_bits(0x7f800000u)
#define F32_NAN f32_from_bits(0x7fc00000u)
#define F32_PI 3.14159274f

#define VIEW_LEN(view) septum_view_len(view)
#define VIEW(offsets, group) septum_view_of(offsets, LEN(offsets), group, true)
#define VIEW_RANGE(offsets, first, end) septum_view(offsets, LEN(offsets), first, end)
#define VIEW_MASKED(offsets, group, mask)                                                          \
    ({                                                                                             \
        u32 septum_group = (group);                                                                \
        bool septum_is_kept = septum_group < LEN(mask) && (mask)[septum_group] != 0;               \
        septum_view_of(offsets, LEN(offsets), septum_group, septum_is_kept);                       \
    })
