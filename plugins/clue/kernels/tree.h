/* Links that are longer than the cells. src/tree.rs says when they are needed.
 *
 * The points are sorted by batch and then along a Z-order curve, and `members` has their positions
 * in that order. A complete binary tree of bounding boxes is built over them: node 1 is the root,
 * the children of n are 2n and 2n + 1, and the second half of the nodes are the leaves.
 *
 * A search prunes each node that has no higher point, or is further away than the nearest one so
 * far. So the order of the members affects the time, but never the result. */

#define LEAF_POINTS 8u
/* A search's stack holds one node for each level, and there are at most 2^27 leaves. */
#define MAX_LEVELS 32u

/* A Z-order curve through the points. */
STRUCT(Curve,
       FIELD(u32, axis_count),
       /* The curve has 2^`bits` steps along each axis, and `scale` of them to a unit. */
       FIELD(u32, bits),
       FIELD(f32, scale),
       /* For each of MAX_AXES: its dimension, and the coordinate of its first step. */
       FIELD(u32, dim, 3),
       FIELD(f32, origin, 3));

STRUCT(Node,
       /* Those of the node's highest point. */
       FIELD(f32, density),
       FIELD(u32, row),
       /* The range of its points' batches, which is empty if it has no points. */
       FIELD(u32, first_batch),
       FIELD(u32, last_batch));

/* `boxes` has a minimum and a maximum for each dimension of each node. */
#define BOX_VALUES_PER_DIM 2u
#define BOX_MIN(node, d) (BOX_VALUES_PER_DIM * ((node) * dims + (d)))
#define BOX_MAX(node, d) (BOX_MIN(node, d) + 1u)

/* Each position's sort key: its batch, and then its Morton code. */
KERNEL(key_by_curve, UNIFORM(Curve, curve), IN(f32, coords), IN(u32, batches), OUT(u64, keys)) {
    FOR_EACH(i, LEN(keys)) {
        u64 key = (u64)BATCH_OF(i) << (curve->axis_count * curve->bits);
        for (u32 axis = 0u; axis < curve->axis_count; axis++) {
            f32 x = coords[COLUMN_START(curve->dim[axis], LEN(keys)) + i];
            u32 step = MIN(f32_to_u32((x - curve->origin[axis]) * curve->scale),
                           (1u << curve->bits) - 1u);
            for (u32 bit = 0u; bit < curve->bits; bit++) {
                key |= (u64)((step >> bit) & 1u) << (bit * curve->axis_count + axis);
            }
        }
        keys[i] = key;
    }
}

FUNCTION Node merge_nodes(Node a, Node b) {
    bool is_b_higher = b.density > a.density || (b.density == a.density && b.row > a.row);
    Node merged;
    merged.density = is_b_higher ? b.density : a.density;
    merged.row = is_b_higher ? b.row : a.row;
    merged.first_batch = MIN(a.first_batch, b.first_batch);
    merged.last_batch = MAX(a.last_batch, b.last_batch);
    return merged;
}

KERNEL(make_leaves, IN(u32, members), IN(u32, rows, LEN(members)), IN(u32, batches),
       IN(f32, coords), IN(f32, densities, LEN(members)), OUT(Node, nodes), OUT(f32, boxes),
       CONSTANT(u32, dims)) {
    u32 leaves = LEN(nodes) / 2u;
    FOR_EACH(leaf, leaves) {
        u32 first = leaf * LEAF_POINTS;
        u32 end = MIN(first + LEAF_POINTS, LEN(members));

        Node node = {-F32_INFINITY, 0u, U32_MAX, 0u};
        for (u32 k = first; k < end; k++) {
            u32 j = members[k];
            Node point = {densities[j], rows[j], BATCH_OF(j), BATCH_OF(j)};
            node = merge_nodes(node, point);
        }
        nodes[leaves + leaf] = node;

        for (u32 d = 0u; d < dims; d++) {
            f32 low = F32_INFINITY;
            f32 high = -F32_INFINITY;
            for (u32 k = first; k < end; k++) {
                f32 x = coords[COLUMN_START(d, LEN(members)) + members[k]];
                low = MIN(low, x);
                high = MAX(high, x);
            }
            boxes[BOX_MIN(leaves + leaf, d)] = low;
            boxes[BOX_MAX(leaves + leaf, d)] = high;
        }
    }
}

/* Makes the level that has `width` nodes from the one below it. */
KERNEL(make_level, VALUE(u32, width), INOUT(Node, nodes), INOUT(f32, boxes), CONSTANT(u32, dims)) {
    FOR_EACH(k, width) {
        u32 node = width + k;
        u32 left = 2u * node;
        nodes[node] = merge_nodes(nodes[left], nodes[left + 1u]);
        for (u32 d = 0u; d < dims; d++) {
            boxes[BOX_MIN(node, d)] = MIN(boxes[BOX_MIN(left, d)], boxes[BOX_MIN(left + 1u, d)]);
            boxes[BOX_MAX(node, d)] = MAX(boxes[BOX_MAX(left, d)], boxes[BOX_MAX(left + 1u, d)]);
        }
    }
}

/* The point that a search finds a higher one for. */
typedef struct {
    f32 x[MAX_DIMS];
    f32 density;
    u32 row;
    u32 batch;
} Query;

/* Whether a point with this density and row is higher than the query. */
FUNCTION bool is_above(const Query *query, f32 density, u32 row) {
    return density > query->density ||
           (density == query->density && density > 0.0f && row > query->row);
}

/* The squared distance to the point at position `j`, with the same bits as `squares_to`. */
FUNCTION f32 square_to_point(IN_UNIFORM const Search *search, const Query *query,
                             GLOBAL const f32 *coords, u32 count, u32 j, u32 dims) {
    f32 sum = 0.0f;
    for (u32 d = dims; d-- != 0u;) {
        f32 diff = abs_f32(query->x[d] - coords[COLUMN_START(d, count) + j]);
        f32 wrapped = search->period[d] - diff;
        if (wrapped < diff) diff = wrapped;
        sum = diff * diff + sum;
    }
    return sum;
}

/* A lower bound on the squared distance to any higher point of a node, or infinity if it has none.
 * The bound holds in floating point too, because each step's rounding is monotonic. */
FUNCTION f32 square_to_node(IN_UNIFORM const Search *search, const Query *query,
                            GLOBAL const Node *nodes, GLOBAL const f32 *boxes, u32 index,
                            u32 dims) {
    Node node = nodes[index];
    bool has_batch = node.first_batch <= query->batch && query->batch <= node.last_batch;
    if (!has_batch || !is_above(query, node.density, node.row)) return F32_INFINITY;

    f32 sum = 0.0f;
    for (u32 d = dims; d-- != 0u;) {
        f32 below = boxes[BOX_MIN(index, d)] - query->x[d];
        f32 above = query->x[d] - boxes[BOX_MAX(index, d)];
        f32 diff = MAX(below, above);
        f32 wrapped = search->period[d] - MAX(abs_f32(below), abs_f32(above));
        if (wrapped < diff) diff = wrapped;
        diff = MAX(diff, 0.0f);
        sum = diff * diff + sum;
    }
    return sum;
}

/* A node that is still to be searched, with its `square_to_node`. */
typedef struct {
    u32 node;
    f32 square;
} StackEntry;

/* Corrects what `link_points` wrote for the points that found no higher one within
 * `searched_square`. */
KERNEL(link_far_points, EXACT, UNIFORM(Search, search), IN(Node, nodes), IN(f32, boxes),
       IN(u32, members), IN(u32, rows, LEN(members)), IN(u32, batches), IN(f32, coords),
       IN(f32, densities, LEN(members)), VALUE(f32, rhoc), VALUE(f32, dense_square),
       VALUE(f32, sparse_square), VALUE(f32, searched_square), INOUT(i32, links, LEN(members)),
       INOUT(u32, seeds, LEN(members)), INOUT(f32, distances), CONSTANT(u32, dims)) {
    u32 count = LEN(members);
    u32 leaves = LEN(nodes) / 2u;
    u32 levels = 0u;
    while (leaves >> levels > 1u) {
        levels++;
    }

    FOR_EACH(member, count) {
        u32 i = members[member];
        f32 max_square = densities[i] >= rhoc ? dense_square : sparse_square;
        if (links[i] >= 0 || max_square <= searched_square) continue;

        Query query;
        for (u32 d = 0u; d < dims; d++) {
            query.x[d] = coords[COLUMN_START(d, count) + i];
        }
        query.density = densities[i];
        query.row = rows[i];
        query.batch = BATCH_OF(i);

        u32 best = i;
        f32 best_distance = F32_INFINITY;

        /* The search goes outwards from the point's own leaf, which most often has the answer.
         * Every other leaf is below a sibling of one of its ancestors. */
        StackEntry stack[MAX_LEVELS];
        u32 own_leaf = leaves + member / LEAF_POINTS;
        for (u32 level = 0u; level < levels; level++) {
            u32 sibling = (own_leaf >> (levels - 1u - level)) ^ 1u;
            stack[level].node = sibling;
            stack[level].square = square_to_node(search, &query, nodes, boxes, sibling, dims);
        }
        stack[levels].node = own_leaf;
        stack[levels].square = 0.0f;

        for (u32 stack_len = levels + 1u; stack_len != 0u;) {
            StackEntry next = stack[--stack_len];
            if (next.square > max_square) continue;

            if (next.node < leaves) {
                u32 child = 2u * next.node;
                StackEntry left = {
                    child, square_to_node(search, &query, nodes, boxes, child, dims)};
                StackEntry right = {
                    child + 1u, square_to_node(search, &query, nodes, boxes, child + 1u, dims)};
                /* The nearer child goes on top, since its points may rule out the other. */
                bool is_left_nearer = left.square <= right.square;
                stack[stack_len + (is_left_nearer ? 1u : 0u)] = left;
                stack[stack_len + (is_left_nearer ? 0u : 1u)] = right;
                stack_len += 2u;
                continue;
            }

            u32 first = (next.node - leaves) * LEAF_POINTS;
            for (u32 k = first; k < MIN(first + LEAF_POINTS, count); k++) {
                u32 j = members[k];
                if (BATCH_OF(j) != query.batch || !is_above(&query, densities[j], rows[j])) {
                    continue;
                }
                f32 square = square_to_point(search, &query, coords, count, j, dims);
                if (square > max_square) continue;

                f32 distance = sqrt_f32(square);
                bool wins_tie = densities[j] > densities[best] ||
                                (densities[j] == densities[best] && rows[j] > rows[best]);
                if (distance > best_distance || (distance == best_distance && !wins_tie)) continue;
                best = j;
                best_distance = distance;
                f32 tied_square = LANE(max_tied_square(SPLAT(vf32, square)), 0);
                if (tied_square < max_square) max_square = tied_square;
            }
        }

        if (best == i) continue;
        links[i] = (i32)best;
        seeds[query.row] = 0u;
        if (LEN(distances) != 0u) distances[i] = best_distance;
    }
}
