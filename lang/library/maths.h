/* All the templates for one precision. Each uses only those above it. */

#include "floats.h"
#include "rounding.h"
#include "pairs.h"
#include "roots.h"
#include "exponentials.h"
#include "logarithms.h"
#include "trigonometry.h"
#include "error_function.h"
#include "c_names.h"
