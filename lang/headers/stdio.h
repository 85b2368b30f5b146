/* `printf` is built in. A kernel has no files. */
#pragma once

#include <stddef.h>
