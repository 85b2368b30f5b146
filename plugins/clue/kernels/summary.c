/* The terms of each cluster's sums, in the order of clusters and then of rows. */
#include <septum.h>

/* Outliers get the key after the last cluster's. */
KERNEL(key_by_cluster, IN(i32, cluster_ids), VALUE(u32, clusters), OUT(u32, keys, LEN(cluster_ids)),
       ERROR(seed, "the cluster_id in that row has no seed")) {
    FOR_EACH(row, LEN(keys)) {
        keys[row] = MIN((u32)cluster_ids[row], clusters);
        if (cluster_ids[row] >= (i32)clusters) FAIL(seed, row);
    }
}

/* Each point's weight; or if there is an `x`, that times how far it is from its seed, the short way round. */
KERNEL(weigh_members, EXACT, IN(u32, keys), IN(u32, rows, LEN(keys)), IN(u32, seeds), IN(f32, weights), IN(f32, x),
       VALUE(f32, period), OUT(f32, terms, LEN(keys))) {
    FOR_EACH(i, LEN(keys)) {
        f32 term = LEN(weights) != 0u ? weights[rows[i]] : 1.0f;
        if (LEN(x) != 0u && keys[i] < LEN(seeds)) {
            f32 apart = x[rows[i]] - x[seeds[keys[i]]];
            term *= abs_f32(apart) <= 0.5f * period ? apart : apart < 0.0f ? apart + period : apart - period;
        }
        terms[i] = term;
    }
}

/* `moments` becomes the centroids. A cluster of no weight has its seed's place. */
KERNEL(place_centroids, EXACT, IN(u32, seeds), IN(f32, weights, LEN(seeds)), IN(f32, x), INOUT(f32, moments, LEN(seeds))) {
    FOR_EACH(c, LEN(seeds)) moments[c] = x[seeds[c]] + (weights[c] != 0.0f ? moments[c] / weights[c] : 0.0f);
}

KERNEL(number_clusters, IN(u32, offsets), OUT(i32, numbers), OUT(u32, sizes, LEN(numbers))) {
    FOR_EACH(c, LEN(numbers)) {
        numbers[c] = (i32)c;
        sizes[c] = VIEW_LEN(VIEW(offsets, c));
    }
}
