/* Where a tracklet expects the inner hit of its cell. seeds.h explains the errors.
 *
 * The tracklets of one middle hit share their work, so they are in lanes by hand. */

/* An arc's length over its chord's, from the sine of half its angle. */
FUNCTION vf32 arc_per_chord(vf32 sine) {
    vf32 s2 = sine * sine;
    return 1.0f + s2 * (1.0f / 6.0f + s2 * (3.0f / 40.0f + s2 * (15.0f / 336.0f)));
}

/* What all tracklets of a middle hit share, for one kind of seed. */
typedef struct {
    Point at;
    f32 r;
    f32 phi;
    f32 min_slope;
    f32 max_slope;
    Seed seed;
    Layer inner_layer;
    u32 inner_group;
} Middle;

/* Whether outer hits at these distances from the middle hit have a slope within its bounds. */
FUNCTION vmask is_partner(Middle middle, vf32 dr, vf32 dz) {
    return (dz > middle.min_slope * dr) & (dz < middle.max_slope * dr);
}

/* Where tracklets expect their inner hits. Inside one layer, phi and z are linear in the radius. */
typedef struct {
    /* The lanes whose tracklet is stiff enough. */
    vmask is_valid;
    vf32 phi0;
    vf32 phi_per_mm;
    vf32 z0;
    vf32 z_per_mm;
    vf32 offset_variance;
    vf32 z_variance;
    /* The bounds of a hit that is below the largest chi2. */
    vf32 z_reach;
    vi32 first_bin;
    vi32 last_bin;
} Predictions;

/* The tracklets from `middle` to the outer hits at `x`, `y` and `z`. */
FUNCTION Predictions predict(Middle middle, vf32 x, vf32 y, vf32 z, u32 bins_per_group,
                             f32 k_per_gev, f32 max_chi2) {
    vf32 r = sqrt_vf32(x * x + y * y);
    vf32 dx = x - middle.at.x;
    vf32 dy = y - middle.at.y;
    vf32 per_chord = 1.0f / sqrt_vf32(dx * dx + dy * dy);
    vf32 sine = (middle.at.x * dy - middle.at.y * dx) / (middle.r * r);
    vf32 half_curvature = sine * per_chord;
    vf32 slope = (z - middle.at.z) * per_chord / arc_per_chord(sine);

    /* The same scattering as in `cross_material`, at normal incidence. */
    Seed seed = middle.seed;
    vf32 secant_square = 1.0f + slope * slope;
    vf32 inverse_pt_square =
        half_curvature * half_curvature * square(2.0f / k_per_gev) + seed.inverse_pt_variance;
    vf32 inverse_beta_square = 1.0f + square(PION_MASS_GEV) * inverse_pt_square / secant_square;
    vf32 kick = inverse_pt_square * inverse_beta_square * sqrt_vf32(secant_square);

    f32 inner_r = middle.inner_layer.r_middle;
    vf32 middle_arc = middle.r * arc_per_chord(half_curvature * middle.r);
    vf32 inner_arc_per_mm = arc_per_chord(half_curvature * inner_r);
    Predictions inner = {
        .is_valid = abs_vf32(half_curvature) < 0.5f * seed.max_curvature,
        .phi0 = middle.phi - half_curvature * middle_arc,
        .phi_per_mm = half_curvature * inner_arc_per_mm,
        .z0 = middle.at.z - slope * middle_arc,
        .z_per_mm = slope * inner_arc_per_mm,
        .offset_variance = seed.offset_from_hits + seed.offset_from_scattering * kick,
        .z_variance = seed.z_from_hits + seed.z_from_scattering * kick * secant_square,
    };

    vf32 phi = inner.phi0 + inner.phi_per_mm * inner_r;
    vf32 reach = sqrt_vf32(max_chi2 * inner.offset_variance) * (1.0f / middle.inner_layer.r_min) +
                 abs_vf32(inner.phi_per_mm) * half_thickness(middle.inner_layer);
    reach = min_vf32(reach, SPLAT(vf32, F32_PI));
    inner.first_bin = vf32_to_vi32(BIN_POSITION(phi - reach, bins_per_group));
    inner.last_bin = vf32_to_vi32(BIN_POSITION(phi + reach, bins_per_group));
    inner.z_reach = sqrt_vf32(max_chi2 * inner.z_variance);
    return inner;
}

/* The same angle, from -pi to pi. It may be up to one turn outside that. */
FUNCTION f32 wrap_angle(f32 angle) {
    return angle > F32_PI ? angle - TWO_PI : angle < -F32_PI ? angle + TWO_PI : angle;
}

/* One lane of the Predictions. */
typedef struct {
    f32 phi0;
    f32 phi_per_mm;
    f32 z0;
    f32 z_per_mm;
    f32 offset_variance;
    f32 z_variance;
    f32 z_reach;
    u32 first_bin;
    u32 last_bin;
} Prediction;

FUNCTION Prediction prediction_in_lane(const Predictions *all, u32 lane) {
    Prediction one = {
        .phi0 = LANE(all->phi0, lane),
        .phi_per_mm = LANE(all->phi_per_mm, lane),
        .z0 = LANE(all->z0, lane),
        .z_per_mm = LANE(all->z_per_mm, lane),
        .offset_variance = LANE(all->offset_variance, lane),
        .z_variance = LANE(all->z_variance, lane),
        .z_reach = LANE(all->z_reach, lane),
        .first_bin = (u32)LANE(all->first_bin, lane),
        .last_bin = (u32)LANE(all->last_bin, lane),
    };
    return one;
}

FUNCTION f32 inner_chi2(Prediction inner, f32 r, f32 phi, f32 z) {
    f32 offset = wrap_angle(phi - inner.phi0 - inner.phi_per_mm * r) * r;
    f32 dz = z - inner.z0 - inner.z_per_mm * r;
    return square(offset) / inner.offset_variance + square(dz) / inner.z_variance;
}
