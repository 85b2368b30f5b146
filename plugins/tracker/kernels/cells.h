/* Cells: two tracklets that share a hit and agree in slope and curvature. */

/* What the squared differences of slope and of curvature are multiplied by, to give chi2. */
typedef struct { vf32 slope, curvature, cosine; } Weights;

/* The middle layer's four squares, as layers.h derives them. */
typedef struct { vf32 dip_error, k_error, lever, q_error; } Layer;

FUNCTION Weights weigh(vf32 curvature, vf32 slope, Layer layer, f32 k_per_gev, f32 scattering) {
    vf32 cosine_square = 1.0f / (1.0f + slope * slope), cosine = sqrt_vf32(cosine_square);
    vf32 q_square = curvature * curvature * (1.0f / (k_per_gev * k_per_gev)) + layer.q_error;
    /* A slow pion scatters more than its momentum alone says. */
    vf32 kick_square = scattering * scattering * q_square * (1.0f + 0.14f * 0.14f * q_square * cosine_square);
    vf32 dip_square = kick_square * cosine + layer.dip_error * cosine_square;
    Weights weights;
    weights.cosine = cosine;
    weights.slope = cosine_square * cosine_square / dip_square;
    weights.curvature = cosine / (kick_square * layer.lever + layer.k_error * cosine);
    return weights;
}

#define CHI2_WITH(j, i, l)                                                                                        \
    (squared(LOAD(slope, j, LIVE(j)) - slope[i]) * LANE(weights.slope, l) +                                       \
     squared(LOAD(curvature, j, LIVE(j)) - curvature[i]) * LANE(weights.curvature, l))

FUNCTION vf32 squared(vf32 x) { return x * x; }

/* `starts` are the offsets of each hit's tracklets. With empty outputs it counts into `offsets`; otherwise it fills in.
 * A cell's score is its chi2 and the logarithm of its variances: less is likelier.
 * It takes half the tracker's time, and checks would add a tenth to that. */
KERNEL(join_tracklets, UNCHECKED, IN(u32, outer), IN(f32, curvature, LEN(outer)), IN(f32, slope, LEN(outer)), IN(u32, starts),
       IN(u32, layer), IN(f32, dip_error), IN(f32, k_error, LEN(dip_error)), IN(f32, lever, LEN(dip_error)),
       IN(f32, q_error, LEN(dip_error)), INOUT(u32, offsets), INOUT(u64, total), OUT(u32, firsts),
       OUT(u32, seconds, LEN(firsts)), OUT(f32, chi2s, LEN(firsts)), OUT(f32, scores, LEN(firsts)), CONSTANT(u32, layers),
       CONSTANT(f32, k_per_gev), CONSTANT(f32, scattering), CONSTANT(f32, cell_chi2)) {
    bool is_filling = LEN(firsts) != 0u;
    u64 sum = 0u;
    FOR_EACH_LANES(i, LEN(outer)) {
        vmask live = LIVE(i);
        if (is_filling) live &= LOAD(offsets, i, live) != LOAD(offsets, i + 1u, live);
        if (!ANY(live) || IS_HOPELESS(total)) continue;
        vu32 middle = GATHER(layer, LOAD(outer, i, live), live);
        live &= middle + 1u < layers;
        if (!ANY(live)) continue;
        /* Tracklets are in the order of their layers, so the lanes nearly always share one. */
        bool is_one_layer = ALL(middle == LANE(middle, 0));
#define OF_LAYER(span) (is_one_layer ? SPLAT(vf32, span[LANE(middle, 0)]) : GATHER(span, middle, live))
        Layer errors = {OF_LAYER(dip_error), OF_LAYER(k_error), OF_LAYER(lever), OF_LAYER(q_error)};
        Weights weights = weigh(LOAD(curvature, i, live), LOAD(slope, i, live), errors, k_per_gev, scattering);
        if (is_filling) {
            vf32 spread = -log_vf32(weights.slope / squared(squared(weights.cosine)) * weights.curvature);
            FOR_EACH_LANE(l, live) {
                u32 first = i + l, at = offsets[first];
                FOR_EACH_LANES_IN(j, VIEW(starts, outer[first])) {
                    vf32 chi2 = CHI2_WITH(j, first, l);
                    FOR_EACH_LANE(m, LIVE(j) & (chi2 < cell_chi2)) {
                        firsts[at] = first;
                        seconds[at] = j + m;
                        chi2s[at] = LANE(chi2, m);
                        scores[at++] = LANE(chi2, m) + LANE(spread, l);
                    }
                }
            }
            continue;
        }
        FOR_EACH_LANE(l, live) {
            u32 first = i + l, count = 0u;
            View next = {starts[outer[first]], starts[outer[first] + 1u]};
            FOR_EACH_LANES_IN(j, next) count += COUNT(LIVE(j) & (CHI2_WITH(j, first, l) < cell_chi2));
            offsets[first] = count;
            sum += count;
        }
        sum = tally(total, sum);
    }
    ADD_TO_TOTAL(total, sum);
}
