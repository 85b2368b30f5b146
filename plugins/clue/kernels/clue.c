/* CLUE's kernels. docs/clue.md has the rule that they follow.
 *
 * A point has a row, which is its index in the input, and a position, which is its index once the
 * points are sorted by cell. Positions inside a cell depend on timing, but no result depends on
 * positions.
 *
 * An empty span of batches stands for one batch, and an empty span of weights for weights of 1.
 *
 * The kernels that are UNCHECKED do little but follow indices. Checks make those that search half as
 * fast, and the others a sixth slower. */
#include <septum.h>

/* Each file uses those before it. */
#include "common.h"
#include "bounds.h"
#include "cells.h"
#include "search.h"
#include "fixed_point.h"
#include "density.h"
#include "links.h"
#include "tree.h"
