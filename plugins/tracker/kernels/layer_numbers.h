/* Numbers the layers from 0, whatever the input calls them.
 *
 * A layer's label is what the input has for it: one integer, a volume and a layer in it, or a part
 * of an ACTS geometry identifier. It is packed into 64 bits that sort as the integers do. */

#define NO_LABEL (~(u64)0)
#define LABEL_SIGN_BIT 0x80000000u
/* The slots of the hash set of labels. It is a power of two, and more than MAX_LAYERS. */
#define LABEL_SLOTS 32u

#define ACTS_VOLUME_SHIFT 56
#define ACTS_LAYER_SHIFT 36
#define ACTS_LAYER_MASK 0xfffu

FUNCTION u64 pack_label(i32 volume, i32 layer) {
    return (u64)((u32)volume ^ LABEL_SIGN_BIT) << 32 | ((u32)layer ^ LABEL_SIGN_BIT);
}

/* Each row's label. `geometry_ids` is empty, or else the other two are. `volumes` may be empty. */
KERNEL(label_hits, IN(i32, volumes), IN(i32, numbers), IN(u64, geometry_ids), OUT(u64, labels)) {
    FOR_EACH(row, LEN(labels)) {
        if (LEN(geometry_ids) != 0u) {
            u64 id = geometry_ids[row];
            i32 layer = (i32)(id >> ACTS_LAYER_SHIFT & ACTS_LAYER_MASK);
            labels[row] = pack_label((i32)(id >> ACTS_VOLUME_SHIFT), layer);
        } else {
            labels[row] = pack_label(LEN(volumes) != 0u ? volumes[row] : 0, numbers[row]);
        }
    }
}

/* Puts the labels into the hash set `slots`, which starts as NO_LABEL. Some are left out if it is
 * full, and their rows are then refused. */
KERNEL(collect_labels, IN(u64, labels), INOUT(u64, slots), UNORDERED(slots)) {
    FOR_EACH(row, LEN(labels)) {
        u64 label = labels[row];
        u32 hash = (u32)label + 7u * (u32)(label >> 32);
        for (u32 probe = 0u; probe < LABEL_SLOTS; probe++) {
            u32 slot = (hash + probe) % LABEL_SLOTS;
            u64 found = ATOMIC_LOAD(&slots[slot]);
            if (found == NO_LABEL) found = ATOMIC_CAS(&slots[slot], NO_LABEL, label);
            if (found == NO_LABEL || found == label) break;
        }
    }
}

/* The least label in the set that is not below `least`. */
FUNCTION u64 next_label(const u64 *slots, u64 least) {
    u64 next = NO_LABEL;
    for (u32 slot = 0u; slot < LABEL_SLOTS; slot++) {
        if (slots[slot] >= least) next = MIN(next, slots[slot]);
    }
    return next;
}

/* Each layer's label: the lowest ones of the set, and NO_LABEL once they run out. Labels that are
 * all from 0 to `layers` - 1 are the layers' own numbers, even if some layer has no hits. */
KERNEL(list_labels, IN(u64, slots), OUT(u64, layer_labels), CONSTANT(u32, layers)) {
    FOR_EACH(i, 1u) {
        bool are_numbers = next_label(slots, 0u) >= pack_label(0, 0) &&
                           next_label(slots, pack_label(0, (i32)layers)) == NO_LABEL;
        u64 least = 0u;
        for (u32 layer = 0u; layer < layers; layer++) {
            u64 label = are_numbers ? pack_label(0, (i32)layer) : next_label(slots, least);
            layer_labels[layer] = label;
            least = label == NO_LABEL ? NO_LABEL : label + 1u;
        }
    }
}

/* The number of the layer that has `label`, or `layers` if none has. */
FUNCTION u32 layer_of_label(const u64 *layer_labels, u32 layers, u64 label) {
    u32 found = layers;
    for (u32 layer = 0u; layer < layers; layer++) {
        if (layer_labels[layer] == label) found = layer;
    }
    return found;
}
