/* Checks the rows that a lookup has found, and picks among rows by their ranges of validity. */
#include <septum.h>

#define NO_ROW 0xffffffffu

/* Raises `first_inverted`, which starts as 0, to the inverted least index that it is given. */
static void note_index(u32 *first_inverted, u32 index) {
    if (~index > ATOMIC_LOAD(first_inverted)) ATOMIC_MAX(first_inverted, ~index);
}

KERNEL(find_missing, IN(u32, rows), INOUT(u32, first_inverted)) {
    FOR_EACH(i, LEN(rows)) {
        if (rows[i] == NO_ROW) note_index(first_inverted, i);
    }
}

/* `first_rows` has, for each row, the first with the same key. */
KERNEL(find_repeated, IN(u32, first_rows), INOUT(u32, first_inverted)) {
    FOR_EACH(i, LEN(first_rows)) {
        if (first_rows[i] != i) note_index(first_inverted, i);
    }
}

KERNEL(find_other_value, IN(i64, values), INOUT(u32, first_inverted)) {
    FOR_EACH(i, LEN(values)) {
        if (values[i] != values[0]) note_index(first_inverted, i);
    }
}

/* An integer from -2^63 to 2^64 - 1. */
typedef struct {
    u64 bits;
    bool is_negative;
} Integer;

static Integer integer(i64 bits, u32 is_unsigned) {
    Integer value = {(u64)bits, !is_unsigned && bits < 0};
    return value;
}

static bool is_less(Integer one, Integer other) {
    return one.is_negative != other.is_negative ? one.is_negative : one.bits < other.bits;
}

#define FIRST(row) integer(firsts[row], are_firsts_unsigned)
#define LAST(row) integer(lasts[row], are_lasts_unsigned)

/* `order` has the rows by their keys, for which `first_rows` stands, and then by their `firsts`.
 * `errors` gets a row that ends before it starts, and a position in `order` whose range begins inside
 * the one before. */
KERNEL(check_ranges, IN(u32, order), IN(u32, first_rows), IN(i64, firsts), IN(i64, lasts),
       VALUE(u32, are_firsts_unsigned), VALUE(u32, are_lasts_unsigned), INOUT(u32, errors)) {
    FOR_EACH(position, LEN(order)) {
        u32 row = order[position];
        if (is_less(LAST(row), FIRST(row))) note_index(&errors[0], row);
        if (position == 0u) continue;

        u32 earlier = order[position - 1u];
        if (first_rows[earlier] == first_rows[row] && !is_less(LAST(earlier), FIRST(row))) {
            note_index(&errors[1], position);
        }
    }
}

/* Among the rows that have the key of each of `first_rows`, the one whose range holds `at`.
 * `starts` says where in `order` the rows of each key are. */
KERNEL(find_ranges, IN(u32, first_rows), IN(i64, at), VALUE(u32, is_at_unsigned),
       VALUE(u32, has_one_at), IN(u32, starts), IN(u32, order), IN(i64, firsts), IN(i64, lasts),
       VALUE(u32, are_firsts_unsigned), VALUE(u32, are_lasts_unsigned),
       OUT(u32, rows, LEN(first_rows))) {
    FOR_EACH(i, LEN(first_rows)) {
        u32 key = first_rows[i];
        rows[i] = NO_ROW;
        if (key >= LEN(order)) continue;

        /* The first range that starts after the value. */
        Integer value = integer(at[has_one_at ? 0u : i], is_at_unsigned);
        u32 low = starts[key];
        u32 high = starts[key + 1u];
        while (low < high) {
            u32 middle = low + (high - low) / 2u;
            if (is_less(value, FIRST(order[middle]))) {
                high = middle;
            } else {
                low = middle + 1u;
            }
        }
        if (low > starts[key] && !is_less(LAST(order[low - 1u]), value)) rows[i] = order[low - 1u];
    }
}
