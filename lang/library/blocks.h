/* What the threads of a block work out together. The checker picks the function for a type. */

#define WARP 32u
#define WARP_BITS 5u
#define MOST_THREADS 1024u

/* An index into the scratch that is in range, in a form that needs no check. */
#define AT(index) ((index) % MOST_THREADS)

#define SUM 0u
#define LEAST 1u
#define GREATEST 2u

#define JOIN(name, type) name##_##type
#define JOIN_EXPANDED(name, type) JOIN(name, type)
#define TYPED(name) JOIN_EXPANDED(name, NUMBER)

#define NUMBER i32
#include "collectives.h"
#undef NUMBER

#define NUMBER u32
#include "collectives.h"
#undef NUMBER

#define NUMBER i64
#include "collectives.h"
#undef NUMBER

#define NUMBER u64
#include "collectives.h"
#undef NUMBER

#define NUMBER f32
#include "collectives.h"
#undef NUMBER

#define NUMBER f64
#include "collectives.h"
#undef NUMBER

static u32 WARP_BALLOT(bool holds) {
#if SEPTUM_HAS_WARPS
    return septum_ballot(holds);
#else
    return septum_WARP_SUM_u32((u32)holds << THREAD % WARP);
#endif
}

static u32 BLOCK_COUNT(bool holds) { return septum_BLOCK_SUM_u32(holds); }

#undef WARP
#undef AT
#undef SUM
#undef LEAST
#undef GREATEST
#undef TYPED
