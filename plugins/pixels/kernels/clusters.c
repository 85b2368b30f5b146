/* Joins the digis of a module that touch, at a side or a corner, into clusters.
 *
 * A hash table finds a pixel's neighbours, so a module may have any size, and its digis any order.
 * They are joined in a forest whose links lead to lower indices. Whichever thread wins a race, each
 * tree ends with its first digi as its root. */
#include <septum.h>

/* An empty slot, or the parent of a digi that is below the threshold. */
#define NO_DIGI 0xffffffffu

/* With these limits, a cluster's moments fit 64 bits. */
#define MAX_PIXELS 65536u
#define MAX_ELECTRONS (1u << 24)

#define HASH_MULTIPLIER 0x9e3779b1u

/* `modules` has one number for all digis of a module in an event. */
#define DIGIS IN(u32, modules), IN(u32, rows, LEN(modules)), IN(u32, columns, LEN(modules))
#define IS_AT(digi, module, row, column)                                                           \
    (rows[digi] == (row) && columns[digi] == (column) && modules[digi] == (module))
#define NEXT_SLOT(slot) ((slot) + 1u == LEN(slots) ? 0u : (slot) + 1u)

static u32 first_slot(u32 module, u32 row, u32 column, u32 slot_count) {
    u32 hash = (module * HASH_MULTIPLIER + row * MAX_PIXELS + column) * HASH_MULTIPLIER;
    hash = (hash ^ (hash >> 15)) * HASH_MULTIPLIER;
    return (u32)((u64)hash * slot_count >> 32);
}

/* Enters one digi for each pixel that is above the threshold. `slots` starts as NO_DIGI, and is longer
 * than there are digis. */
KERNEL(enter_digis, DIGIS, IN(u32, charges, LEN(modules)), VALUE(u32, threshold), INOUT(u32, slots),
       OUT(u32, parents, LEN(modules)), UNORDERED(slots),
       ERROR(pixel, "the digi there has a row or a column of 65536 or more"),
       ERROR(charge, "the digi there has a charge of 2^24 or more")) {
    FOR_EACH(digi, LEN(modules)) {
        if (rows[digi] >= MAX_PIXELS || columns[digi] >= MAX_PIXELS) FAIL(pixel, digi);
        if (charges[digi] >= MAX_ELECTRONS) FAIL(charge, digi);
        parents[digi] = charges[digi] >= threshold ? digi : NO_DIGI;
        if (charges[digi] < threshold) continue;

        u32 slot = first_slot(modules[digi], rows[digi], columns[digi], LEN(slots));
        for (;; slot = NEXT_SLOT(slot)) {
            u32 other = ATOMIC_CAS(&slots[slot], NO_DIGI, digi);
            if (other == NO_DIGI || IS_AT(other, modules[digi], rows[digi], columns[digi])) break;
        }
    }
}

/* It halves the path that it follows, so long chains cost little. */
static u32 find_root(u32 *parents, u32 digi) {
    for (;;) {
        u32 parent = ATOMIC_LOAD(&parents[digi]);
        u32 grandparent = ATOMIC_LOAD(&parents[parent]);
        if (grandparent == parent) return parent;
        ATOMIC_MIN(&parents[digi], grandparent);
        digi = grandparent;
    }
}

static void join(u32 *parents, u32 one, u32 other) {
    for (;;) {
        one = find_root(parents, one);
        other = find_root(parents, other);
        u32 later = MAX(one, other);
        if (one == other || ATOMIC_CAS(&parents[later], later, MIN(one, other)) == later) return;
    }
}

/* The pixels that a digi looks at: its own, which may be listed twice, and the four neighbours before
 * it. The other four look at it. */
#define NEIGHBOURS 5u
static const i32 ROW_STEPS[NEIGHBOURS] = {0, 0, -1, -1, -1};
static const i32 COLUMN_STEPS[NEIGHBOURS] = {0, -1, -1, 0, 1};

KERNEL(join_neighbours, DIGIS, IN(u32, slots), INOUT(u32, parents, LEN(modules)),
       UNORDERED(parents)) {
    FOR_EACH(digi, LEN(modules)) {
        if (ATOMIC_LOAD(&parents[digi]) == NO_DIGI) continue;
        u32 module = modules[digi];
        for (u32 k = 0u; k < NEIGHBOURS; k++) {
            /* A step past the module's edge gives a pixel that no digi has. */
            u32 row = rows[digi] + ROW_STEPS[k];
            u32 column = columns[digi] + COLUMN_STEPS[k];
            u32 slot = first_slot(module, row, column, LEN(slots));
            while (slots[slot] != NO_DIGI && !IS_AT(slots[slot], module, row, column)) {
                slot = NEXT_SLOT(slot);
            }
            if (slots[slot] != NO_DIGI && slots[slot] != digi) join(parents, digi, slots[slot]);
        }
    }
}

KERNEL(find_roots, INOUT(u32, parents), OUT(u32, roots, LEN(parents)), OUT(u8, is_root, LEN(parents)),
       UNORDERED(parents)) {
    FOR_EACH(digi, LEN(parents)) {
        u32 root = ATOMIC_LOAD(&parents[digi]) == NO_DIGI ? NO_DIGI : find_root(parents, digi);
        roots[digi] = root;
        is_root[digi] = root == digi;
    }
}

/* Gives the first digi of each cluster that cluster's number. */
KERNEL(number_clusters, IN(u32, first_digis), INOUT(u32, numbers)) {
    FOR_EACH(cluster, LEN(first_digis)) numbers[first_digis[cluster]] = cluster;
}

/* The moments are about a cluster's first digi. All sums start as 0. */
KERNEL(add_digis, IN(u32, roots), IN(u32, numbers, LEN(roots)), IN(u32, rows, LEN(roots)),
       IN(u32, columns, LEN(roots)), IN(u32, charges, LEN(roots)), OUT(i32, clusters, LEN(roots)),
       INOUT(u32, sizes), INOUT(i64, totals), INOUT(i64, row_moments), INOUT(i64, column_moments)) {
    FOR_EACH(digi, LEN(roots)) {
        u32 root = roots[digi];
        clusters[digi] = root == NO_DIGI ? -1 : (i32)numbers[root];
        if (root == NO_DIGI) continue;

        u32 cluster = numbers[root];
        i64 charge = charges[digi];
        ATOMIC_ADD(&sizes[cluster], 1u);
        ATOMIC_ADD(&totals[cluster], charge);
        ATOMIC_ADD(&row_moments[cluster], charge * (i32)(rows[digi] - rows[root]));
        ATOMIC_ADD(&column_moments[cluster], charge * (i32)(columns[digi] - columns[root]));
    }
}

KERNEL(find_centroids, IN(u32, first_digis), IN(u32, rows), IN(u32, columns, LEN(rows)),
       IN(i64, totals, LEN(first_digis)), IN(i64, row_moments, LEN(first_digis)),
       IN(i64, column_moments, LEN(first_digis)), OUT(f32, mean_rows, LEN(first_digis)),
       OUT(f32, mean_columns, LEN(first_digis))) {
    FOR_EACH(cluster, LEN(first_digis)) {
        u32 first = first_digis[cluster];
        f32 total = (f32)totals[cluster];
        mean_rows[cluster] = (f32)rows[first] + (f32)row_moments[cluster] / total;
        mean_columns[cluster] = (f32)columns[first] + (f32)column_moments[cluster] / total;
    }
}
