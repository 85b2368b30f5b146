/* CLUE, in the order in which its kernels run. docs/clue.md has the rule.
 *
 * A point has a row, which is its place in the input, and a position, which is its place once the points are sorted
 * by cell. Positions inside a cell depend on timing, and no result depends on positions.
 * An empty span of batches stands for one batch, and an empty span of weights for weights of 1. */
#include <septum.h>

#include "bounds.h"
#include "cells.h"
#include "search.h"
#include "density.h"
#include "links.h"
