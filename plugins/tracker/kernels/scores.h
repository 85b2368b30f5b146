/* A road's score is -2 ln of the odds that one particle made its hits, against their being a chance
 * alignment. So less is likelier, and roads with different holes can be compared. */

/* The rough picture of an event that the odds rest on. Particles are spread evenly over phi, over
 * this range of eta, and over this range of charge / pT in 1 / GeV. */
#define ETA_RANGE 5.0f
#define INVERSE_PT_RANGE 10.0f
/* They start within `z0_max`, which is this many standard deviations of the beam spot. */
#define Z0_MAX_SIGMAS 4.0f
/* The spot may be elsewhere, so its density counts as flat beyond this chi2. */
#define MAX_SPOT_CHI2 9.0f
/* A layer misses one particle in twenty. */
#define HOLE_SCORE 6.0f
/* After so many holes the particle has probably left, so further ones are no surprise. */
#define SCORED_HOLES 2u

/* A road becomes a track only below this score. It is above even odds, since better roads take many
 * of the hits that chance alignments would need. */
#define MAX_SCORE 4.0f

#define SQRT_TWO_PI 2.5066283f

/* The error of z0 with which the filter starts. */
#define START_Z_ERROR_MM 3.0f

/* The share of the particles that start in one mm at `z0`. */
FUNCTION f32 spot_density(f32 z0, f32 z0_max) {
    f32 sigma = z0_max / Z0_MAX_SIGMAS;
    return expf(-0.5f * MIN(square(z0 / sigma), MAX_SPOT_CHI2)) / (SQRT_TWO_PI * sigma);
}

/* The score of a road before its first hit. It comes from how many of `particles` start like
 * `helix`, within the filter's first errors. */
FUNCTION f32 start_score(Helix helix, f32 particles, f32 z0_max, f32 k_per_gev) {
    f32 slope_range = ETA_RANGE * sqrtf(1.0f + square(helix.slope));
    f32 curvature_range = INVERSE_PT_RANGE * fabsf(k_per_gev);
    f32 share_of_z0 = SQRT_TWO_PI * START_Z_ERROR_MM * spot_density(helix.at.z, z0_max);
    f32 share_of_phi = SQRT_TWO_PI * START_HEADING_ERROR / TWO_PI;
    f32 share_of_eta = SQRT_TWO_PI * START_SLOPE_ERROR / slope_range;
    f32 share_of_pt = SQRT_TWO_PI * START_CURVATURE_ERROR / curvature_range;
    return -2.0f * logf(particles * share_of_z0 * share_of_phi * share_of_eta * share_of_pt);
}

/* What a hit adds to the score, if its layer has `layer_hits` in its frame. */
FUNCTION f32 hit_score(Agreement agreement, Point hit, f32 layer_hits, f32 z0_max) {
    f32 r_square = square(hit.x) + square(hit.y);
    f32 z_per_eta_square = r_square + square(hit.z) + square(z0_max / Z0_MAX_SIGMAS);
    f32 density_square = square(layer_hits / ETA_RANGE) / (r_square * z_per_eta_square);
    return agreement.chi2 + logf(agreement.determinant * density_square);
}
