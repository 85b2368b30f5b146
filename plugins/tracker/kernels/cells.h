/* Cells: two tracklets that share a hit and agree in slope and curvature. */

/* What the squared differences of slope and of curvature are multiplied by, to give chi2. */
typedef struct { vf32 slope, curvature, cosine; } Weights;

/* `levers` has three squares for each layer as the middle one; src/cells.rs derives them. */
FUNCTION Weights weigh(vf32 curvature, vf32 slope, vu32 layer, vmask live, GLOBAL const f32 *levers, f32 k_per_gev,
                       f32 scattering) {
    vf32 cosine_square = 1.0f / (1.0f + slope * slope), cosine = sqrt_vf32(cosine_square);
    vf32 q = curvature * (1.0f / k_per_gev);
    /* A slow pion scatters more than its momentum alone says. */
    vf32 kick_square = scattering * scattering * (q * q) * (1.0f + 0.14f * 0.14f * (q * q) * cosine_square);
    vf32 dip_square = kick_square * cosine + GATHER(levers, 3u * layer, live) * cosine_square;
    Weights weights;
    weights.cosine = cosine;
    weights.slope = cosine_square * cosine_square / dip_square;
    weights.curvature = cosine / (kick_square * GATHER(levers, 3u * layer + 1u, live) + GATHER(levers, 3u * layer + 2u, live) * cosine);
    return weights;
}

#define CHI2_WITH(j, i, l)                                                                                        \
    (squared(LOAD(slope, j, LIVE(j)) - slope[i]) * LANE(weights.slope, l) +                                       \
     squared(LOAD(curvature, j, LIVE(j)) - curvature[i]) * LANE(weights.curvature, l))

FUNCTION vf32 squared(vf32 x) { return x * x; }

/* `starts` are the offsets of each hit's tracklets. With empty outputs it counts into `offsets`; otherwise it fills in.
 * A cell's score is its chi2 and the logarithm of its variances: less is likelier. */
KERNEL(join_tracklets, IN(u32, outer), IN(f32, curvature, LEN(outer)), IN(f32, slope, LEN(outer)), IN(u32, starts),
       IN(u32, layer), IN(f32, levers), INOUT(u32, offsets), INOUT(u64, total), OUT(u32, firsts),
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
        Weights weights = weigh(LOAD(curvature, i, live), LOAD(slope, i, live), middle, live, levers, k_per_gev, scattering);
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
