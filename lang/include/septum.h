/* The septum kernel language: the C that gcc, clang, NVRTC and OpenCL C 1.2 all accept.
 *
 * septum puts this header in front of every kernel source, and replaces each KERNEL(...) and
 * STRUCT(...) with code for the target. Names that start with septum_ or SEPTUM_ are its own. */
#include <septum/target.h>
#include <septum/scalar.h>
#include <septum/check.h>
#include <septum/atomics.h>
#include <septum/launch.h>
#include <septum/loops.h>
#include <septum/blocks.h>
#include <septum/lanes.h>
#include <septum/maths.h>
#include <septum/ragged.h>
