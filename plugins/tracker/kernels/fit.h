/* Fits the chosen roads from their last hit inwards. The beam line is no constraint here. */

/* A track where it is closest to the centre, between the kernels of the fit. */
STRUCT(FittedTrack, FIELD(f32, x), FIELD(f32, y), FIELD(f32, z), FIELD(f32, cos_phi),
       FIELD(f32, sin_phi), FIELD(f32, curvature), FIELD(f32, slope), FIELD(f32, covariance, 15));

FUNCTION FittedTrack pack_track(const Track *track) {
    Helix helix = track->helix;
    FittedTrack fitted = {helix.at.x,    helix.at.y,      helix.at.z, helix.cos_phi,
                          helix.sin_phi, helix.curvature, helix.slope};
    UNROLL for (u32 i = 0u; i < COVARIANCES; i++) {
        fitted.covariance[i] = track->covariance[i];
    }
    return fitted;
}

FUNCTION Track unpack_track(FittedTrack fitted) {
    Point at = {fitted.x, fitted.y, fitted.z};
    Track track = {.helix = {at, fitted.cos_phi, fitted.sin_phi, fitted.curvature, fitted.slope}};
    UNROLL for (u32 i = 0u; i < COVARIANCES; i++) {
        track.covariance[i] = fitted.covariance[i];
    }
    return track;
}

KERNEL(fit_tracks, IN(u32, chosen), IN(u32, hits), IN(f32, curvatures),
       IN(f32, curvature_errors, LEN(curvatures)), IN(f32, x), IN(f32, y, LEN(x)),
       IN(f32, z, LEN(x)), IN(f32, layer_table), OUT(FittedTrack, fitted, LEN(chosen)),
       OUT(f32, chi2s, LEN(chosen)), CONSTANT(u32, layers), CONSTANT(f32, k_per_gev)) {
    u32 stride = ROAD_STRIDE;
    FOR_EACH(index, LEN(chosen)) {
        u32 road = chosen[index];
        f32 inverse_pt_square =
            (square(curvatures[road]) + square(curvature_errors[road])) / square(k_per_gev);

        u32 last = 0u;
        u32 last_but_one = 0u;
        for (u32 number = 0u; number < layers; number++) {
            if (hits[number * stride + road] == NO_HIT) continue;
            last_but_one = last;
            last = number;
        }
        Helix helix = helix_through(POINT_OF(hits[last_but_one * stride + road]),
                                    POINT_OF(hits[last * stride + road]), curvatures[road]);
        Layer last_layer = read_layer(layer_table, layers, last);
        Track track = start_track(helix, hit_variances(helix, last_layer));

        f32 chi2 = 0.0f;
        for (u32 inwards = 1u; inwards < layers; inwards++) {
            u32 number = layers - 1u - inwards;
            if (number >= last) continue;
            Layer layer = read_layer(layer_table, layers, number);
            u32 hit = hits[number * stride + road];
            if (hit != NO_HIT) {
                chi2 += add_hit(&track, POINT_OF(hit), layer).chi2;
            } else {
                Step step = step_to_radius(track.helix, layer.r_middle);
                if (!has_hits(layer) || isnan(step.tangent)) continue;
                transport(&track, step);
            }
            cross_material(&track, layer, inverse_pt_square, INWARDS);
        }

        transport(&track, step_to_point(track.helix, ORIGIN));
        fitted[index] = pack_track(&track);
        chi2s[index] = chi2;
    }
}

/* The columns that `write_parameters` writes. The five parameters are in the filter's order, and
 * are followed by pT, their errors, and the covariances below the diagonal, row after row. */
#define PT_COLUMN 5u
#define FIRST_ERROR_COLUMN 6u
#define FIRST_COVARIANCE_COLUMN 11u
#define PARAMETER_COLUMNS 21u

/* The columns of a track's direction, as the vertex fit takes it. */
enum { COS_PHI_COLUMN, SIN_PHI_COLUMN, SLOPE_COLUMN };
#define DIRECTION_COLUMNS 3u

/* The pT of a track that is quite straight is as if it had this curvature. */
#define MIN_CURVATURE 1e-9f

/* The tracks were fitted around `centre`. Their parameters are where they are closest to `beam`. */
KERNEL(write_parameters, IN(FittedTrack, fitted), IN(f32, centre), IN(f32, beam), OUT(f32, table),
       OUT(i8, charges, LEN(fitted)), OUT(f32, directions), CONSTANT(f32, k_per_gev)) {
    u32 stride = LEN(table) / PARAMETER_COLUMNS;
    FOR_EACH(index, LEN(fitted)) {
        Point beam_line = {beam[0] - centre[0], beam[1] - centre[1], 0.0f};
        Track track = unpack_track(fitted[index]);
        transport(&track, step_to_point(track.helix, beam_line));
        Helix helix = track.helix;

        f32 q_over_pt = -helix.curvature / k_per_gev;
        charges[index] = q_over_pt > 0.0f ? 1 : -1;
        table[OFFSET * stride + index] = -distance_left(helix, beam_line);
        table[Z * stride + index] = helix.at.z;
        table[HEADING * stride + index] = atan2f(helix.sin_phi, helix.cos_phi);
        table[SLOPE * stride + index] = asinhf(helix.slope);
        table[CURVATURE * stride + index] = q_over_pt;
        table[PT_COLUMN * stride + index] =
            fabsf(k_per_gev) / MAX(fabsf(helix.curvature), MIN_CURVATURE);
        directions[COS_PHI_COLUMN * stride + index] = helix.cos_phi;
        directions[SIN_PHI_COLUMN * stride + index] = helix.sin_phi;
        directions[SLOPE_COLUMN * stride + index] = helix.slope;

        /* The derivative of each parameter by the filter's. */
        f32 scales[PARAMETERS] = {1.0f, 1.0f, 1.0f, 1.0f / sqrtf(1.0f + square(helix.slope)),
                                  -1.0f / k_per_gev};
        u32 column = FIRST_COVARIANCE_COLUMN;
        UNROLL for (u32 i = 0u; i < PARAMETERS; i++) {
            f32 variance = square(scales[i]) * COV(&track, i, i);
            table[(FIRST_ERROR_COLUMN + i) * stride + index] = sqrtf(fabsf(variance));
            for (u32 j = 0u; j < i; j++) {
                table[column++ * stride + index] = scales[i] * scales[j] * COV(&track, i, j);
            }
        }
    }
}

/* What a track has in place of a hit's id on a layer where it has a hole. */
#define NO_ID -1

/* `ids` gets a whole column for each layer, then the frames, and then the events unless `events` is
 * empty. `hit_ids` is empty for row numbers. `hit_tracks` starts as -1, and is by row. */
KERNEL(write_ids, IN(u32, chosen), IN(u32, hits), IN(u32, frame), IN(u32, rows, LEN(frame)),
       IN(i64, hit_ids), IN(i64, frames), IN(i64, events), OUT(i64, ids),
       OUT(u32, track_frames, LEN(chosen)), OUT(u8, ndfs, LEN(chosen)), INOUT(i32, hit_tracks),
       VALUE(u32, id_stride), CONSTANT(u32, layers)) {
    u32 stride = ROAD_STRIDE;
    FOR_EACH(track, LEN(chosen)) {
        u32 own_frame = 0u;
        u32 measurements = 0u;
        for (u32 layer = 0u; layer < layers; layer++) {
            u32 hit = hits[layer * stride + chosen[track]];
            if (hit == NO_HIT) {
                ids[layer * id_stride + track] = NO_ID;
                continue;
            }
            u32 row = rows[hit];
            ids[layer * id_stride + track] = LEN(hit_ids) != 0u ? hit_ids[row] : row;
            hit_tracks[row] = (i32)track;
            own_frame = frame[hit];
            measurements += 2u;
        }

        ids[layers * id_stride + track] = frames[own_frame];
        if (LEN(events) != 0u) ids[(layers + 1u) * id_stride + track] = events[own_frame];
        track_frames[track] = own_frame;
        ndfs[track] = (u8)(measurements - PARAMETERS);
    }
}
