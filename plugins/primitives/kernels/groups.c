/* Gives rows with equal keys one number: the first of those rows.
 * A key is a column's value and the group from the columns before it, of which there may be none. */
#include <septum.h>

#define VACANT U32_MAX
#define GROUP_OF(row) (LEN(groups) != 0u ? groups[row] : 0u)
#define HAS_KEY(row, value, group) (values[row] == (value) && GROUP_OF(row) == (group))

FUNCTION u32 first_slot(i64 value, u32 group, u32 slots) {
    u64 mixed = ((u64)value + group * 0xd1342543de82ef95ul) * 0x9e3779b97f4a7c15ul;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15ul;
    return (u32)((mixed >> 32) * slots >> 32);
}

/* `table` starts vacant and has more slots than there are rows. Which slot a key gets depends on timing; the row that
 * ends up in it does not. */
KERNEL(enter_groups, IN(i64, values), IN(u32, groups), INOUT(u32, table), UNORDERED(table)) {
    FOR_EACH(row, LEN(values)) {
        i64 value = values[row];
        u32 group = GROUP_OF(row);
        if (row != 0u && HAS_KEY(row - 1u, value, group)) continue;
        for (u32 slot = first_slot(value, group, LEN(table));; slot = slot + 1u == LEN(table) ? 0u : slot + 1u) {
            u32 other = ATOMIC_LOAD(&table[slot]);
            if (other == VACANT) other = ATOMIC_CAS(&table[slot], VACANT, row);
            if (other == VACANT) break;
            if (HAS_KEY(other, value, group)) {
                if (row < other) ATOMIC_MIN(&table[slot], row);
                break;
            }
        }
    }
}

KERNEL(find_groups, IN(i64, values), IN(u32, groups), IN(u32, table), OUT(u32, found, LEN(values))) {
    /* Rows mostly come in runs, so the last answer is tried first. */
    u32 first = VACANT, first_group = 0u;
    i64 first_value = 0;
    FOR_EACH(row, LEN(values)) {
        i64 value = values[row];
        u32 group = GROUP_OF(row);
        if (first == VACANT || value != first_value || group != first_group) {
            u32 slot = first_slot(value, group, LEN(table));
            while (first = table[slot], !HAS_KEY(first, value, group)) slot = slot + 1u == LEN(table) ? 0u : slot + 1u;
            first_value = value;
            first_group = group;
        }
        found[row] = first;
    }
}

/* For each key, the row of `values` that has it. `table` is from `enter_groups` with no groups.
 * `first_odd` gets the first key that is missing, or with `are_own` the first that an earlier row has too. */
KERNEL(find_keys, IN(i64, keys), IN(i64, values), IN(u32, table), VALUE(u32, are_own), OUT(u32, rows, LEN(keys)),
       INOUT(u32, first_odd)) {
    FOR_EACH(i, LEN(keys)) {
        u32 slot = first_slot(keys[i], 0u, LEN(table)), row;
        while (row = table[slot], row != VACANT && values[row] != keys[i]) slot = slot + 1u == LEN(table) ? 0u : slot + 1u;
        rows[i] = row;
        if ((are_own ? row != i : row == VACANT) && i < ATOMIC_LOAD(&first_odd[0])) ATOMIC_MIN(&first_odd[0], i);
    }
}
