/* A Kalman filter on a helix, which both follows and fits tracks.
 *
 * Its five parameters are deviations from the helix at its position: to the left and along z, of
 * the direction in xy, of the slope, and of the curvature. Each update moves the helix itself, so
 * their estimates are always 0. */

enum { OFFSET, Z, HEADING, SLOPE, CURVATURE };
#define PARAMETERS 5u
#define COVARIANCES 15u

typedef struct {
    Helix helix;
    /* The lower triangle, row after row. */
    f32 covariance[COVARIANCES];
} Track;

FUNCTION u32 triangle_index(u32 i, u32 j) {
    u32 row = MAX(i, j);
    return row * (row + 1u) / 2u + MIN(i, j);
}

#define COV(track, i, j) (track)->covariance[triangle_index(i, j)]

/* The change of the covariance when `factor` times the parameter `from` is added to `to`. */
FUNCTION void couple(Track *track, u32 to, f32 factor, u32 from) {
    COV(track, to, to) += factor * (2.0f * COV(track, to, from) + factor * COV(track, from, from));
    UNROLL for (u32 other = 0u; other < PARAMETERS; other++) {
        if (other != to) COV(track, to, other) += factor * COV(track, from, other);
    }
}

/* Moves the track along its helix. A deviation drifts along the first tangent, is turned at the
 * corner, and drifts along the second, which for a circle is exact. */
FUNCTION void transport(Track *track, Step step) {
    f32 curvature = track->helix.curvature;
    f32 forward = forward_length(step, curvature);
    f32 arc = arc_length(step, curvature);

    couple(track, OFFSET, step.tangent, HEADING);
    couple(track, HEADING, forward, CURVATURE);
    couple(track, HEADING, -forward * square(curvature), OFFSET);
    /* A path nearer to the circle's centre is shorter, and so climbs less. */
    couple(track, Z, -arc * curvature * track->helix.slope, OFFSET);
    couple(track, OFFSET, step.tangent, HEADING);
    couple(track, Z, arc, SLOPE);
    track->helix = advance(track->helix, step);
}

enum Direction { OUTWARDS, INWARDS };

/* Takes the track through a layer's material. It is taken for a pion with this 1 / pT^2. */
FUNCTION void cross_material(Track *track, Layer layer, f32 inverse_pt_square,
                             enum Direction direction) {
    Helix helix = track->helix;
    f32 secant_square = 1.0f + square(helix.slope);
    f32 path = sqrtf(secant_square) / incidence(helix);
    f32 inverse_p_square = inverse_pt_square / secant_square;
    f32 inverse_beta_square = 1.0f + square(PION_MASS_GEV) * inverse_p_square;
    f32 variance = layer.scattering_variance * path * inverse_p_square * inverse_beta_square;

    /* A change of the dip changes pT, and with it the curvature. */
    f32 curvature_per_dip = helix.curvature * helix.slope;
    COV(track, HEADING, HEADING) += variance * secant_square;
    COV(track, SLOPE, SLOPE) += variance * square(secant_square);
    COV(track, SLOPE, CURVATURE) += variance * secant_square * curvature_per_dip;
    COV(track, CURVATURE, CURVATURE) += variance * square(curvature_per_dip);

    if (layer.energy_loss == 0.0f) return;
    f32 lost_energy = layer.energy_loss * path * inverse_beta_square;
    f32 change = helix.curvature * lost_energy * sqrtf(inverse_p_square * inverse_beta_square);
    track->helix.curvature += direction == OUTWARDS ? change : -change;
}

/* Two numbers that are about a hit: one across the track in xy, and one along z. */
typedef struct {
    f32 offset;
    f32 z;
} Pair;

/* The variances of a hit on `layer`. It is measured along the layer, which the track may cross at
 * an angle. */
FUNCTION Pair hit_variances(Helix helix, Layer layer) {
    f32 across = square(incidence(helix));
    Pair variances = {
        .offset = layer.rphi_variance * across,
        .z = layer.z_variance + layer.rphi_variance * (1.0f - across) * square(helix.slope),
    };
    return variances;
}

/* How well hits agree with a track. */
typedef struct {
    f32 chi2;
    /* The product of the residuals' variances. */
    f32 determinant;
} Agreement;

/* Adds one measurement of a parameter. `deviations` has the estimates, which it updates. */
FUNCTION Agreement measure(Track *track, f32 *deviations, u32 parameter, f32 value, f32 variance) {
    f32 residual = value - deviations[parameter];
    f32 residual_variance = COV(track, parameter, parameter) + variance;
    f32 weight = 1.0f / residual_variance;

    f32 before[PARAMETERS];
    UNROLL for (u32 i = 0u; i < PARAMETERS; i++) {
        before[i] = COV(track, parameter, i);
    }
    UNROLL for (u32 i = 0u; i < PARAMETERS; i++) {
        f32 gain = before[i] * weight;
        deviations[i] += gain * residual;
        UNROLL for (u32 j = 0u; j < PARAMETERS; j++) {
            if (j <= i) COV(track, i, j) -= gain * before[j];
        }
    }
    /* For the measured parameter, that difference can cancel to nothing. This equals it. */
    UNROLL for (u32 i = 0u; i < PARAMETERS; i++) {
        COV(track, parameter, i) = before[i] * weight * variance;
    }

    Agreement agreement = {square(residual) * weight, residual_variance};
    return agreement;
}

/* Moves the track to a hit on `layer`, and updates it with that. */
FUNCTION Agreement add_hit(Track *track, Point hit, Layer layer) {
    transport(track, step_to_point(track->helix, hit));
    Helix helix = track->helix;
    Pair variances = hit_variances(helix, layer);

    f32 deviations[PARAMETERS] = {0.0f};
    Agreement in_xy =
        measure(track, deviations, OFFSET, distance_left(helix, hit), variances.offset);
    Agreement in_z = measure(track, deviations, Z, hit.z - helix.at.z, variances.z);

    f32 turn = deviations[HEADING];
    f32 scale = 1.0f / sqrtf(1.0f + square(turn));
    track->helix.at.x -= deviations[OFFSET] * helix.sin_phi;
    track->helix.at.y += deviations[OFFSET] * helix.cos_phi;
    track->helix.at.z += deviations[Z];
    track->helix.cos_phi = (helix.cos_phi - turn * helix.sin_phi) * scale;
    track->helix.sin_phi = (helix.sin_phi + turn * helix.cos_phi) * scale;
    track->helix.slope += deviations[SLOPE];
    track->helix.curvature += deviations[CURVATURE];

    Agreement agreement = {in_xy.chi2 + in_z.chi2, in_xy.determinant * in_z.determinant};
    return agreement;
}

/* A filter starts from a helix through some of its hits, with errors so large that those hits do
 * not count twice. Larger ones still would cost precision. */
#define START_HEADING_ERROR 0.03f
#define START_SLOPE_ERROR 0.1f
#define START_CURVATURE_ERROR 1e-3f

/* A track on `helix`, whose position is known with these variances. */
FUNCTION Track start_track(Helix helix, Pair variances) {
    Track track = {.helix = helix};
    COV(&track, OFFSET, OFFSET) = variances.offset;
    COV(&track, Z, Z) = variances.z;
    COV(&track, HEADING, HEADING) = square(START_HEADING_ERROR);
    COV(&track, SLOPE, SLOPE) = square(START_SLOPE_ERROR);
    COV(&track, CURVATURE, CURVATURE) = square(START_CURVATURE_ERROR);
    return track;
}
