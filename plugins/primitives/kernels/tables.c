/* Histograms, stream compaction, and the search for values that are not finite. */
#include <septum.h>

/* Adds the number of times that each key occurs to `counts`. */
KERNEL(histogram, IN(u32, keys), INOUT(u32, counts),
       ERROR(range, "the key there is past the last bin")) {
    /* A run of equal keys costs one atomic. */
    u32 run_key = 0u;
    u32 run_len = 0u;
    FOR_EACH(i, LEN(keys)) {
        u32 key = keys[i];
        if (key >= LEN(counts)) {
            FAIL(range, i);
            continue;
        }
        if (key != run_key && run_len != 0u) ATOMIC_ADD(&counts[run_key], run_len);
        run_len = key == run_key ? run_len + 1u : 1u;
        run_key = key;
    }
    if (run_len != 0u) ATOMIC_ADD(&counts[run_key], run_len);
}

/* Marks the rows to keep with a 1. `marks` has one more element, so its scan ends in the total. */
KERNEL(mark_kept, IN(u8, keep), OUT(u32, marks)) {
    FOR_EACH(i, LEN(marks)) {
        marks[i] = i < LEN(keep) && keep[i] != 0;
    }
}

/* The same for the first row of each run of equal keys, and for the row after the last. */
KERNEL(mark_runs, IN(u32, keys), OUT(u32, marks)) {
    FOR_EACH(i, LEN(marks)) {
        marks[i] = i == LEN(keys) || (i < LEN(keys) && (i == 0u || keys[i] != keys[i - 1u]));
    }
}

/* Writes the indices of the marked rows. `offsets` is the exclusive scan of the marks. */
KERNEL(list_marked, IN(u32, offsets), OUT(u32, indices)) {
    FOR_EACH(i, LEN(indices)) {
        if (offsets[i + 1u] != offsets[i]) indices[offsets[i]] = i;
    }
}

/* A long table is compacted a word of flags at a time, which leaves little to scan. */
#define ROWS_IN_A_WORD 32u

/* Packs the flags into words, and counts those of each. Both have a last word with none. */
KERNEL(pack_kept, IN(u8, keep), OUT(u32, words), OUT(u32, counts, LEN(words))) {
    FOR_EACH(word, LEN(words)) {
        u32 first = word * ROWS_IN_A_WORD;
        u32 end = MIN(first + ROWS_IN_A_WORD, LEN(keep));
        u32 bits = 0u;
        for (u32 row = first; row < end; row++) bits |= (u32)(keep[row] != 0) << (row - first);
        words[word] = bits;
        counts[word] = __builtin_popcount(bits);
    }
}

/* Writes the indices of the rows whose bits are set. `offsets` is the exclusive scan of the counts. */
KERNEL(list_packed, IN(u32, words), IN(u32, offsets, LEN(words)), OUT(u32, indices)) {
    FOR_EACH(word, LEN(words)) {
        u32 position = offsets[word];
        for (u32 bits = words[word]; bits != 0u; bits &= bits - 1u) {
            indices[position++] = word * ROWS_IN_A_WORD + __builtin_ctz(bits);
        }
    }
}

/* Raises `first_inverted` from 0 to the inverted index of the first infinity or NaN among as many
 * values as `rows` has elements. It tests the bits, because fast maths may assume that a float is
 * finite. A value's last word is its most significant. */
KERNEL(find_not_finite, IN(u32, words), IN(u32, rows), VALUE(u32, words_per_value),
       VALUE(u32, exponent_mask), INOUT(u32, first_inverted)) {
    FOR_EACH(i, LEN(rows)) {
        u32 top_word = words[(i + 1u) * words_per_value - 1u];
        if ((top_word & exponent_mask) == exponent_mask && ~i > ATOMIC_LOAD(&first_inverted[0])) {
            ATOMIC_MAX(&first_inverted[0], ~i);
        }
    }
}
