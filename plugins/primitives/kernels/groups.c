/* A hash table of rows, with linear probing. It gives rows with equal keys one group number: the
 * first of those rows.
 *
 * A key is a column's value together with the row's group from the earlier columns. `groups` is
 * empty for the first column. */
#include <septum.h>

/* An empty slot, or a row that was not found. */
#define NO_ROW 0xffffffffu

#define GROUP_OF(row) (LEN(groups) != 0u ? groups[row] : 0u)
#define HAS_KEY(row, value, group) (values[row] == (value) && GROUP_OF(row) == (group))
#define NEXT_SLOT(slot) ((slot) + 1u == LEN(table) ? 0u : (slot) + 1u)

/* Odd multipliers that spread a key's bits. */
#define GROUP_MULTIPLIER 0xd1342543de82ef95ul
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ul

/* Hashes a key to the slot at which its probing starts. */
FUNCTION u32 first_slot(i64 value, u32 group, u32 slot_count) {
    u64 hash = ((u64)value + group * GROUP_MULTIPLIER) * HASH_MULTIPLIER;
    hash = (hash ^ (hash >> 32)) * HASH_MULTIPLIER;
    return (u32)(((hash >> 32) * slot_count) >> 32);
}

/* Inserts the first row of each key. `table` starts as NO_ROW, and has more slots than there are
 * rows. Which slot a key gets depends on timing, but the row that ends up in it does not. */
KERNEL(enter_groups, IN(i64, values), IN(u32, groups), INOUT(u32, table), UNORDERED(table)) {
    FOR_EACH(row, LEN(values)) {
        i64 value = values[row];
        u32 group = GROUP_OF(row);
        /* In a run of equal keys, only the first row can be the first of its group. */
        if (row != 0u && HAS_KEY(row - 1u, value, group)) continue;

        for (u32 slot = first_slot(value, group, LEN(table));; slot = NEXT_SLOT(slot)) {
            u32 occupant = ATOMIC_LOAD(&table[slot]);
            if (occupant == NO_ROW) occupant = ATOMIC_CAS(&table[slot], NO_ROW, row);
            if (occupant == NO_ROW) break;
            if (HAS_KEY(occupant, value, group)) {
                if (row < occupant) ATOMIC_MIN(&table[slot], row);
                break;
            }
        }
    }
}

/* Looks up each row in the `table` that `enter_groups` filled from the same rows. */
KERNEL(find_groups, IN(i64, values), IN(u32, groups), IN(u32, table),
       OUT(u32, first_rows, LEN(values))) {
    /* Rows mostly come in runs, so the previous result is tried first. */
    u32 first = NO_ROW;
    u32 first_group = 0u;
    i64 first_value = 0;
    FOR_EACH(row, LEN(values)) {
        i64 value = values[row];
        u32 group = GROUP_OF(row);
        if (first == NO_ROW || value != first_value || group != first_group) {
            u32 slot = first_slot(value, group, LEN(table));
            while (first = table[slot], !HAS_KEY(first, value, group)) {
                slot = NEXT_SLOT(slot);
            }
            first_value = value;
            first_group = group;
        }
        first_rows[row] = first;
    }
}

/* For each key, the first row of `values` that has it, or NO_ROW. `table` is from `enter_groups`.
 *
 * With `signs_differ`, one side is signed and the other is not. Equal bits are then different
 * numbers if the top bit is set. */
KERNEL(find_keys, IN(i64, keys), IN(u32, key_groups), IN(i64, values), IN(u32, groups),
       IN(u32, table), VALUE(u32, signs_differ), OUT(u32, rows, LEN(keys))) {
    FOR_EACH(i, LEN(keys)) {
        i64 key = keys[i];
        u32 group = LEN(key_groups) != 0u ? key_groups[i] : 0u;
        u32 slot = first_slot(key, group, LEN(table));
        u32 row;
        while (row = table[slot], row != NO_ROW && !HAS_KEY(row, key, group)) {
            slot = NEXT_SLOT(slot);
        }
        rows[i] = signs_differ && key < 0 ? NO_ROW : row;
    }
}
