/* `abs`, `labs` and `llabs` are built in. A kernel cannot allocate. */
#pragma once

#include <stddef.h>
