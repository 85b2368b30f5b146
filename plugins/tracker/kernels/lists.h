/* Lists of unknown length that are made in one pass, and still have one order everywhere.
 *
 * Each item of a kernel appends its entries to a common span, in whichever order threads arrive,
 * and counts them. A scan of the counts then gives each entry its place. */

/* An entry starts with its item, and its number among that item's entries. Its values follow. */
#define ENTRY_HEADER 2u

#define NO_ROOM U32_MAX

/* Adds an entry of `columns` values to `entries`, which has `words` words. Gives where its values
 * go, or NO_ROOM. In either case `total` grows by `weight`. */
FUNCTION u32 append(u32 *entries, u32 words, u64 *total, u32 weight, u32 columns, u32 item,
                    u32 number) {
    u64 start = ATOMIC_ADD(&total[0], (u64)weight) * (ENTRY_HEADER + columns);
    if (start >= words) return NO_ROOM;
    entries[(u32)start] = item;
    entries[(u32)start + 1u] = number;
    return (u32)start + ENTRY_HEADER;
}

/* Once a list has overflowed, it will be made again, and `total` only has to say with how much
 * room. So only one item in this many is done, and its entries count for more than all those
 * skipped. */
#define SAMPLED_ONE_IN 31u
#define SAMPLE_WEIGHT 36u

/* What each entry of `item` adds to the total. An item of weight 0 is skipped. */
FUNCTION u32 item_weight(u64 total, u32 capacity, u32 item) {
    if (total <= capacity) return 1u;
    bool is_hopeless = total > (u64)I32_MAX;
    return item % SAMPLED_ONE_IN == 0u && !is_hopeless ? SAMPLE_WEIGHT : 0u;
}

/* A sample may miss what was left. So a list that has overflowed also grows by a share of its
 * capacity, which bounds the number of tries. */
KERNEL(pad_total, INOUT(u64, total), VALUE(u32, capacity)) {
    FOR_EACH(i, 1u) {
        if (total[0] > capacity) total[0] += capacity / 2u;
    }
}

/* `table` gets one whole column after another. `counted` is as long as the list. The order within
 * an item is that of the entries' numbers. */
KERNEL(place_entries, IN(u32, entries), IN(u32, offsets), IN(u32, counted),
       VALUE(u32, columns), OUT(u32, table)) {
    u32 stride = LEN(table) / columns;
    FOR_EACH(entry, LEN(counted)) {
        u32 start = entry * (ENTRY_HEADER + columns);
        u32 row = offsets[entries[start]] + entries[start + 1u];
        /* If entries had no room, the others may have none here. The run is then done again. */
        if (row >= stride) continue;
        for (u32 column = 0u; column < columns; column++) {
            table[column * stride + row] = entries[start + ENTRY_HEADER + column];
        }
    }
}
