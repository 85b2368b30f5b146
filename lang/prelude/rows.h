/* Hands out rows in the order of the items. `RowPass` in src/abi.rs describes the two launches. */

enum { SEPTUM_ANY_ORDER, SEPTUM_NOTE_ROWS, SEPTUM_PLACE_ROWS };

/* ATOMIC_ADD(&ledger[0], count), by the item `item` of the loop `loop`. */
SEPTUM_FUNCTION u32 septum_take_ordered_rows(SEPTUM_GLOBAL u32 *ledger, u32 len, u32 pass, u32 loop,
                                             u32 item, u32 count) {
    u32 capacity = (septum_max_u32(len, 2u) - 2u) / 3u;
    SEPTUM_GLOBAL u32 *keys = ledger + 2;
    SEPTUM_GLOBAL u32 *taken = keys + 2u * capacity;
    u32 any_row = septum_atomic_add(ledger, count);
    if (capacity == 0u) return any_row;

    if (pass == SEPTUM_NOTE_ROWS) {
        for (u32 row = any_row; row - any_row < count && row < capacity; row++) {
            keys[2u * row] = item;
            keys[2u * row + 1u] = loop;
        }
        /* Nothing keeps what this launch writes. So a kernel need not test for room, and the count
         * is whole when the table grows. */
        return (u64)any_row + count <= capacity ? any_row : 0u;
    }

    /* The rows did not fit, so the host will try again. */
    u32 noted = ledger[1];
    if (noted > capacity) return any_row;

    u64 key = (u64)loop << 32 | item;
    u32 first = 0u;
    for (u32 left = noted; left > 0u;) {
        u32 middle = first + left / 2u;
        bool is_earlier = ((u64)keys[2u * middle + 1u] << 32 | keys[2u * middle]) < key;
        first = is_earlier ? middle + 1u : first;
        left = is_earlier ? (left - 1u) / 2u : left / 2u;
    }
    /* An item with no rows has no place of its own to count in. */
    if (first == noted || keys[2u * first] != item || keys[2u * first + 1u] != loop) return first;
    u32 row = first + taken[first];
    taken[first] += count;
    return row;
}

#define SEPTUM_TAKE_ROWS(span, loop, item, at, count)                                          \
    (SEPTUM_LIKELY(septum_row_pass == SEPTUM_ANY_ORDER)                                        \
         ? septum_atomic_add(at, count)                                                        \
         : septum_take_ordered_rows(span, septum_len_##span, septum_row_pass, loop, item, count))
