/* `bool`, `true` and `false` are built in. */
#pragma once

#define __bool_true_false_are_defined 1
