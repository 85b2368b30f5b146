/* Orders rows by numbers that are as wide as TYPE. */
#include <septum.h>

#define TOP_BIT ((TYPE)1 << (8u * sizeof(TYPE) - 1u))

/* Unsigned keys in the order of the numbers with these `bits`. `infinity` has the bits of one, or is
 * 0 for integers. The two zeros are equal, and NaN is last in either direction. */
KERNEL(make_sort_keys_TYPE, IN(TYPE, bits), VALUE(u32, is_signed), VALUE(TYPE, infinity),
       VALUE(u32, is_descending), OUT(TYPE, keys, LEN(bits))) {
    FOR_EACH(i, LEN(bits)) {
        TYPE key = bits[i];
        TYPE size = key & ~TOP_BIT;
        if (infinity != 0u) {
            key = key == size || size == 0u ? size | TOP_BIT : ~key;
        } else if (is_signed) {
            key ^= TOP_BIT;
        }
        if (is_descending) key = ~key;
        keys[i] = infinity != 0u && size > infinity ? ~(TYPE)0 : key;
    }
}

/* Marks each position in `order` whose key is not that of the one before. */
KERNEL(mark_new_keys_TYPE, IN(TYPE, keys), IN(u32, order, LEN(keys)), INOUT(u8, marks, LEN(keys))) {
    FOR_EACH(i, LEN(keys)) {
        if (i == 0u || keys[order[i]] != keys[order[i - 1u]]) marks[i] = 1;
    }
}
