/* Tracking from the beam line outwards. Lengths are in mm. A curvature is positive if phi grows
 * along the track, and a slope is dz over the arc length in xy. */
#include <math.h>
#include <septum.h>

#define MAX_LAYERS 10u
/* What a road or a track has on a layer where it has a hole. */
#define NO_HIT U32_MAX
#define TWO_PI (2.0f * F32_PI)

FUNCTION f32 square(f32 x) { return x * x; }

FUNCTION f32 clamp(f32 x, f32 low, f32 high) { return MIN(MAX(x, low), high); }

#include "frames.h"
#include "layer_numbers.h"
#include "radii.h"
#include "index.h"
#include "layers.h"
#include "seeds.h"
#include "helix.h"
#include "kalman.h"
#include "lists.h"
#include "beam_image.h"
#include "beam_search.h"
#include "tracklets.h"
#include "predictions.h"
#include "cells.h"
#include "scores.h"
#include "roads.h"
#include "triplets.h"
#include "select.h"
#include "fit.h"
#include "beam_fit.h"
#include "peaks.h"
#include "vertices.h"
