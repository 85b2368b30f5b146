/* Counts and sums of groups. `order` has the rows by their keys, and `starts` where each group begins
 * in it. The step defines NUMBER, the type of the values, and CHUNK.
 *
 * An item adds up a short group by itself. A long one has an accumulator, to which each chunk of
 * positions adds its part. No two long groups start in one chunk, so that is the accumulator's index. */

#define END_OF(group) ((group) + 1u < LEN(starts) ? starts[(group) + 1u] : LEN(order))
#define IS_LONG(group) (END_OF(group) - starts[group] > CHUNK)

KERNEL(count_groups, IN(u32, order), IN(u32, starts), OUT(i64, counts, LEN(starts))) {
    FOR_EACH(group, LEN(starts)) counts[group] = END_OF(group) - starts[group];
}

static u32 group_at(const u32 *starts, u32 group_count, u32 position) {
    u32 low = 0u;
    u32 high = group_count;
    while (high - low > 1u) {
        u32 middle = low + (high - low) / 2u;
        if (starts[middle] <= position) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

KERNEL(add_long_groups, IN(NUMBER, values), IN(u32, order, LEN(values)), IN(u32, starts),
       INOUT(ExactSum64, long_sums)) {
    FOR_EACH(chunk, (LEN(order) + CHUNK - 1u) / CHUNK) {
        u32 first = chunk * CHUNK;
        u32 end = MIN(first + CHUNK, LEN(order));

        /* Only the groups at the two ends of a chunk can be long. */
        u32 groups[2] = {group_at(starts, LEN(starts), first),
                         group_at(starts, LEN(starts), end - 1u)};
        for (u32 side = 0u; side < (groups[0] == groups[1] ? 1u : 2u); side++) {
            u32 group = groups[side];
            if (!IS_LONG(group)) continue;

            ExactSum64 part = {0};
            u32 part_end = MIN(end, END_OF(group));
            for (u32 position = MAX(first, starts[group]); position < part_end; position++) {
                ADD_NUMBER(&part, values[order[position]]);
            }
            EXACT_ADD(&long_sums[starts[group] / CHUNK], &part);
        }
    }
}

KERNEL(sum_groups, IN(NUMBER, values), IN(u32, order, LEN(values)), IN(u32, starts),
       IN(ExactSum64, long_sums), SUM_OUTPUTS) {
    FOR_EACH(group, LEN(starts)) {
        ExactSum64 sum = {0};
        if (IS_LONG(group)) {
            sum = long_sums[starts[group] / CHUNK];
        } else {
            for (u32 position = starts[group]; position < END_OF(group); position++) {
                ADD_NUMBER(&sum, values[order[position]]);
            }
        }
        rounded[group] = EXACT_F64(&sum);
        write_terms(&sum, terms + (u64)group * terms_per_sum, terms_per_sum, most_terms);
    }
}
