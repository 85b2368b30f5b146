/* <septum.h> for a native source, which goes whole to the vendor's compiler. There is one lane. */

#define FUNCTION SEPTUM_INLINE
#define GLOBAL SEPTUM_GLOBAL
#define IN_SHARED SEPTUM_IN_SHARED
#define IN_UNIFORM SEPTUM_IN_UNIFORM
#define UNROLL SEPTUM_UNROLL

#define I32_MAX 0x7fffffff
#define I32_MIN (-I32_MAX - 1)
#define U32_MAX 0xffffffffu
#define U64_MAX (~(u64)0)
#define I64_MAX ((i64)(U64_MAX >> 1))
#define I64_MIN (-I64_MAX - 1)
#define F32_INFINITY f32_from_bits(0x7f800000u)
#define F32_NAN f32_from_bits(0x7fc00000u)
#define F32_PI 3.14159274f

/* Here the operands are evaluated twice. */
#define MIN(a, b) ((b) < (a) ? (b) : (a))
#define MAX(a, b) ((a) < (b) ? (b) : (a))

#define SEPTUM_ALIAS(result, name, type, own) FUNCTION result name(type x) { return own(x); }
SEPTUM_ALIAS(u32, f32_to_bits, f32, septum_f32_as_u32)
SEPTUM_ALIAS(f32, f32_from_bits, u32, septum_u32_as_f32)
SEPTUM_ALIAS(f32, sqrt_f32, f32, septum_sqrt_f32)
SEPTUM_ALIAS(f32, abs_f32, f32, septum_abs_f32)
SEPTUM_ALIAS(i32, f32_to_i32, f32, septum_f32_to_i32)
SEPTUM_ALIAS(u32, f32_to_u32, f32, septum_f32_to_u32)
SEPTUM_ALIAS(i64, f32_to_i64, f32, septum_f32_to_i64)
#if defined(SEPTUM_HAS_F64)
SEPTUM_ALIAS(u64, f64_to_bits, f64, septum_f64_as_u64)
SEPTUM_ALIAS(f64, f64_from_bits, u64, septum_u64_as_f64)
SEPTUM_ALIAS(f64, sqrt_f64, f64, septum_sqrt_f64)
SEPTUM_ALIAS(f64, abs_f64, f64, septum_abs_f64)
SEPTUM_ALIAS(i64, f64_to_i64, f64, septum_f64_to_i64)
#endif

#define LEN(span) septum_len_##span
#define FAIL(name, index) septum_fail(septum_status, septum_ticket, septum_error_##name, index)

#define ATOMIC_ADD septum_atomic_add
#define ATOMIC_AND septum_atomic_and
#define ATOMIC_OR septum_atomic_or
#define ATOMIC_EXCHANGE septum_atomic_exchange
#define ATOMIC_CAS septum_atomic_cas
#define ATOMIC_MIN septum_atomic_min
#define ATOMIC_MAX septum_atomic_max
#define ATOMIC_LOAD septum_atomic_load
#define ATOMIC_STORE septum_atomic_store
#define ATOMIC_ADD_F32(at, value) ((void)float_atomics_need_an_INEXACT_kernel, septum_atomic_add_f32(at, value))

#define FOR_EACH(i, count) SEPTUM_LOOP(u32, i, count, 1u)
#define FOR_EACH_2D(x, y, nx, ny) SEPTUM_GRID_LOOP(x, y, septum_z_##x, nx, ny, 1u)
#define FOR_EACH_3D SEPTUM_GRID_LOOP
#define FOR_EACH_BLOCK SEPTUM_BLOCK_LOOP
#define BLOCK_SIZE septum_block_size
#define SHARED(type, name, count) SEPTUM_SHARED(type, name, count, #name)
#define BLOCK_ANY(name) SEPTUM_BLOCK_ANY(OWN(name) != 0)

#if defined(SEPTUM_CPU)
#define PHASE(t) SEPTUM_THREADS for (u32 t = septum_thread, septum_once = 1u; septum_once; septum_once = 0u)
#define PER_THREAD(type, name) type septum_own_##name[SEPTUM_MAX_BLOCK_SIZE]
#define OWN(name) septum_own_##name[septum_thread]
#define PREFETCH SEPTUM_PREFETCH
#else
#define PHASE(t) for (u32 t = septum_thread, septum_once = 1u; septum_once; septum_once = 0u, SEPTUM_BARRIER())
#define PER_THREAD(type, name) type septum_own_##name
#define OWN(name) septum_own_##name
#define PREFETCH(span, index) ((void)0)
#endif

typedef u8 vu8;
typedef i32 vi32;
typedef u32 vu32;
typedef i64 vi64;
typedef u64 vu64;
typedef f32 vf32;
typedef bool vmask;

#define LANES 1
#define LANE_INDEX 0u
#define FOR_EACH_LANES FOR_EACH
#define LIVE(i) true
#define LIVE_COUNT(i) 1u
#define ANY(mask) (mask)
#define ALL(mask) (mask)
#define COUNT(mask) ((mask) ? 1u : 0u)
#define NOT(mask) (!(mask))
#define LANE(lanes, lane) (lanes)
#define FOR_EACH_LANE(lane, mask) for (u32 lane = (mask) ? 0u : 1u; lane < 1u; lane++)
#define SPLAT(type, value) ((type)(value))
#define CONVERT(type, lanes) ((type)(lanes))
#define SELECT(mask, yes, no) ((mask) ? (yes) : (no))
#define LOAD(span, first, mask) ((mask) ? (span)[first] : 0)
#define GATHER LOAD
#define STORE(span, first, lanes, mask) ((mask) ? (void)((span)[first] = (lanes)) : (void)0)
#define COMPRESS_STORE(span, first, lanes, mask) ((mask) ? ((span)[first] = (lanes), 1u) : 0u)

#define vf32_to_bits f32_to_bits
#define vf32_from_bits f32_from_bits
#define vf32_to_vi32 f32_to_i32
#define abs_vf32 abs_f32
#define sqrt_vf32 sqrt_f32
#define min_vf32 septum_min_f32
#define max_vf32 septum_max_f32
#define min_vu32 septum_min_u32
#define max_vu32 septum_max_u32

typedef struct { u32 first, end; } View;

FUNCTION View septum_view(GLOBAL const u32 *offsets, u32 len, u32 first, u32 end) {
    View view = {0u, 0u};
    if (len != 0u && first < MIN(end, len - 1u)) {
        view.first = offsets[first];
        view.end = MAX(offsets[MIN(end, len - 1u)], view.first);
    }
    return view;
}

FUNCTION View septum_view_of(GLOBAL const u32 *offsets, u32 len, u32 group, bool is_kept) {
    return septum_view(offsets, len, group, is_kept ? group + 1u : 0u);
}

#define VIEW(offsets, group) septum_view_of(offsets, LEN(offsets), group, true)
#define VIEW_RANGE(offsets, first, end) septum_view(offsets, LEN(offsets), first, end)
#define VIEW_MASKED(offsets, group, mask) \
    septum_view_of(offsets, LEN(offsets), group, (u32)(group) < LEN(mask) && (mask)[group] != 0)
#define VIEW_LEN(view) ((view).end - (view).first)
#define FOR_EACH_IN(i, view) for (u32 i = (view).first, septum_end_##i = (view).end; i < septum_end_##i; i++)
#define FOR_EACH_LANES_IN FOR_EACH_IN
