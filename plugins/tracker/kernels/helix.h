/* The geometry of a helix around z. */

typedef struct {
    f32 x;
    f32 y;
    f32 z;
} Point;

/* The point of a hit, in a kernel that has the spans `x`, `y` and `z`. */
#define POINT_OF(hit) ((Point){x[hit], y[hit], z[hit]})

/* A helix, and a position on it. */
typedef struct {
    Point at;
    /* The direction in xy. */
    f32 cos_phi;
    f32 sin_phi;
    f32 curvature;
    f32 slope;
} Helix;

/* A way along a helix is given by the length of the tangents in xy from both of its ends to where
 * they meet. That is half the way on a straight track, and needs no trigonometry on a curved
 * one. */
typedef struct {
    f32 tangent;
} Step;

/* The length of the step's arc in xy. The fraction is a Padé approximant of atan(t) / t. */
FUNCTION f32 arc_length(Step step, f32 curvature) {
    f32 t2 = square(step.tangent * curvature);
    f32 ratio = (945.0f + t2 * (735.0f + t2 * 64.0f)) / (945.0f + t2 * (1050.0f + t2 * 225.0f));
    return 2.0f * step.tangent * ratio;
}

/* The sine of the angle by which the track turns, over its curvature. */
FUNCTION f32 forward_length(Step step, f32 curvature) {
    return 2.0f * step.tangent / (1.0f + square(step.tangent * curvature));
}

FUNCTION Helix advance(Helix helix, Step step) {
    f32 sine = forward_length(step, helix.curvature) * helix.curvature;
    f32 cosine = 1.0f - sine * step.tangent * helix.curvature;

    Helix next = helix;
    next.cos_phi = helix.cos_phi * cosine - helix.sin_phi * sine;
    next.sin_phi = helix.sin_phi * cosine + helix.cos_phi * sine;
    next.at.x += step.tangent * (helix.cos_phi + next.cos_phi);
    next.at.y += step.tangent * (helix.sin_phi + next.sin_phi);
    next.at.z += helix.slope * arc_length(step, helix.curvature);
    return next;
}

/* How far a point is ahead of the helix's position, in xy. */
FUNCTION f32 distance_ahead(Helix helix, Point point) {
    return (point.x - helix.at.x) * helix.cos_phi + (point.y - helix.at.y) * helix.sin_phi;
}

/* How far it is to the left. */
FUNCTION f32 distance_left(Helix helix, Point point) {
    return (point.y - helix.at.y) * helix.cos_phi - (point.x - helix.at.x) * helix.sin_phi;
}

static const Point ORIGIN = {0.0f, 0.0f, 0.0f};

/* The step, forwards or back, to where the helix is closest to `point` in xy. */
FUNCTION Step step_to_point(Helix helix, Point point) {
    f32 ahead = distance_ahead(helix, point);
    f32 inwards = 1.0f - helix.curvature * distance_left(helix, point);
    Step step = {ahead / (inwards + sqrtf(square(inwards) + square(helix.curvature * ahead)))};
    return step;
}

/* The step to where a helix on its way out is at `radius`. It is NaN if the helix curls up
 * before. */
FUNCTION Step step_to_radius(Helix helix, f32 radius) {
    f32 outwards = -distance_ahead(helix, ORIGIN);
    f32 growth = square(radius) - square(helix.at.x) - square(helix.at.y);
    f32 inwards = 1.0f - helix.curvature * distance_left(helix, ORIGIN);
    f32 bend = inwards - 0.25f * growth * square(helix.curvature);
    Step step = {0.5f * growth / (outwards + sqrtf(square(outwards) + bend * growth))};
    return step;
}

/* The cosine, in xy, of the angle between the helix and the normal of a cylinder that it crosses.
 * Errors and paths grow with its inverse, so it is kept away from 0. */
#define MIN_INCIDENCE 0.2f
FUNCTION f32 incidence(Helix helix) {
    f32 radius = sqrtf(square(helix.at.x) + square(helix.at.y));
    return clamp(-distance_ahead(helix, ORIGIN) / radius, MIN_INCIDENCE, 1.0f);
}

/* The curvature of the circle through three points in xy. */
FUNCTION f32 curvature_through(Point a, Point b, Point c) {
    f32 cross = (b.x - a.x) * (c.y - b.y) - (b.y - a.y) * (c.x - b.x);
    f32 ab = square(b.x - a.x) + square(b.y - a.y);
    f32 bc = square(c.x - b.x) + square(c.y - b.y);
    f32 ac = square(c.x - a.x) + square(c.y - a.y);
    return 2.0f * cross / sqrtf(ab * bc * ac);
}

/* Beyond this sine of half the turning angle, a circle is too small to join two hits. */
#define MAX_HALF_TURN_SINE 0.99f

/* The helix of this curvature that comes from `from`, at its position `to`. */
FUNCTION Helix helix_through(Point from, Point to, f32 curvature) {
    f32 dx = to.x - from.x;
    f32 dy = to.y - from.y;
    f32 chord = sqrtf(square(dx) + square(dy));
    f32 sine = clamp(0.5f * curvature * chord, -MAX_HALF_TURN_SINE, MAX_HALF_TURN_SINE);
    f32 cosine = sqrtf(1.0f - square(sine));
    Step step = {0.5f * chord / cosine};

    Helix helix = {
        .at = to,
        .cos_phi = (dx * cosine - dy * sine) / chord,
        .sin_phi = (dy * cosine + dx * sine) / chord,
        .curvature = curvature,
        .slope = (to.z - from.z) / arc_length(step, curvature),
    };
    return helix;
}
