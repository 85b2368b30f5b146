/* The table of clusters: the terms of each cluster's sums, and its centroid and size. */
#include <septum.h>

/* Each row's sort key. Outliers get the key after the last cluster's. */
KERNEL(key_by_cluster, IN(i32, cluster_ids), IN(u32, seeds),
       OUT(u32, keys, LEN(cluster_ids)), ERROR(seed, "the cluster_id in that row has no seed")) {
    u32 cluster_count = LEN(seeds);
    FOR_EACH(row, LEN(keys)) {
        keys[row] = MIN((u32)cluster_ids[row], cluster_count);
        if (cluster_ids[row] >= (i32)cluster_count) FAIL(seed, row);
    }
}

/* Each point's term, in the order of clusters and then of rows. It is the point's weight, times
 * its offset from its seed along `x` unless that is empty.
 *
 * `turns` has, by row, the number of periods to add to that offset. If it is empty, the offset goes
 * the short way around. The links go that way too, unless a point is a quarter of the period from
 * its seed, which sets `is_wide`. Both are empty for a coordinate that is not periodic. */
KERNEL(weigh_members, EXACT, IN(u32, keys), IN(u32, rows, LEN(keys)), IN(u32, seeds),
       IN(f32, weights), IN(f32, x), IN(i32, turns), VALUE(f32, period), OUT(f32, terms, LEN(keys)),
       INOUT(u32, is_wide)) {
    FOR_EACH(i, LEN(keys)) {
        u32 row = rows[i];
        f32 term = LEN(weights) != 0u ? weights[row] : 1.0f;
        if (LEN(x) != 0u && keys[i] < LEN(seeds)) {
            f32 offset = x[row] - x[seeds[keys[i]]];
            if (LEN(turns) != 0u) {
                if (turns[row] != 0) offset += (f32)turns[row] * period;
            } else if (LEN(is_wide) != 0u) {
                if (abs_f32(offset) > 0.5f * period) offset += offset < 0.0f ? period : -period;
                if (abs_f32(offset) >= 0.25f * period && !ATOMIC_LOAD(&is_wide[0])) {
                    ATOMIC_STORE(&is_wide[0], 1u);
                }
            }
            term *= offset;
        }
        terms[i] = term;
    }
}

/* Turns `moments` into the centroids. A cluster of no weight is at its seed. */
KERNEL(place_centroids, EXACT, IN(u32, seeds), IN(f32, weights, LEN(seeds)), IN(f32, x),
       INOUT(f32, moments, LEN(seeds)),
       ERROR(overflow, "the sums of the cluster with that number are too large for f32; \
scale the weights and rhoc down")) {
    FOR_EACH(cluster, LEN(seeds)) {
        f32 centroid = x[seeds[cluster]] +
                       (weights[cluster] != 0.0f ? moments[cluster] / weights[cluster] : 0.0f);
        moments[cluster] = centroid;
        if (!(abs_f32(centroid) < F32_INFINITY && abs_f32(weights[cluster]) < F32_INFINITY)) {
            FAIL(overflow, cluster);
        }
    }
}

/* Each cluster's id and size. */
KERNEL(number_clusters, IN(u32, offsets), OUT(i32, cluster_ids),
       OUT(u32, sizes, LEN(cluster_ids))) {
    FOR_EACH(cluster, LEN(cluster_ids)) {
        cluster_ids[cluster] = (i32)cluster;
        sizes[cluster] = VIEW_LEN(VIEW(offsets, cluster));
    }
}
