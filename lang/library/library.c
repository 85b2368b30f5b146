/* The standard library of the kernel language, written in that language.
 *
 * Every name at file scope is built in, except that users do not see those that start with
 * `septum_`. No macro leaves this file. The maths uses only operations that every target rounds
 * correctly, so it has the same bits everywhere, and no `_f32` function uses an f64. */

#include "integers.h"
#include "memory.h"
#include "views.h"

#include "coefficients.h"
#include "quarter_turns.h"

/* The functions that also take lanes: once for a number, and once for lanes. */
#define PER_SHAPE(scalar, lanes) scalar
#include "lane_maths.h"
#undef PER_SHAPE

#define PER_SHAPE(scalar, lanes) lanes
#include "lane_maths.h"
#undef PER_SHAPE

/* The rest of <math.h>: once for f32, and once for f64. */
#include "precision.h"

#define PER_TYPE(for_f32, for_f64) for_f32
#include "maths.h"
#undef PER_TYPE

#define PER_TYPE(for_f32, for_f64) for_f64
#include "maths.h"
#undef PER_TYPE

#include "random.h"

#include "blocks.h"
#include "exact_sums.h"
