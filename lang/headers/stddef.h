/* `NULL` is built in. Sizes have 64 bits on every target. */
#pragma once

typedef unsigned long size_t;
typedef long ptrdiff_t;
