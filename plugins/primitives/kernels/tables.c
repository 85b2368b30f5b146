/* Counting and compaction. */
#include <septum.h>

KERNEL(histogram, IN(u32, keys), INOUT(u32, counts), ERROR(range, "the key there is past the last bin")) {
    /* A run of equal keys costs one atomic. */
    u32 key = 0u, run = 0u;
    FOR_EACH(i, LEN(keys)) {
        u32 next = keys[i];
        if (next >= LEN(counts)) {
            FAIL(range, i);
            continue;
        }
        if (next != key && run != 0u) ATOMIC_ADD(&counts[key], run);
        run = next == key ? run + 1u : 1u;
        key = next;
    }
    if (run != 0u) ATOMIC_ADD(&counts[key], run);
}

/* `marks` has one element more, so that its scan ends in the total. */
KERNEL(mark_kept, IN(u8, keep), OUT(u32, marks)) {
    FOR_EACH(i, LEN(marks)) marks[i] = i < LEN(keep) && keep[i] != 0;
}

KERNEL(mark_runs, IN(u32, keys), OUT(u32, marks)) {
    FOR_EACH(i, LEN(marks)) marks[i] = i < LEN(keys) && (i == 0u || keys[i] != keys[i - 1u]);
}

/* Writes the indices of the marks, and after them the number of items. `places` is the scan of the marks. */
KERNEL(list_marked, IN(u32, places), OUT(u32, indices, LEN(places))) {
    FOR_EACH(i, LEN(places)) {
        if (i + 1u == LEN(places) || places[i + 1u] != places[i]) indices[places[i]] = i;
    }
}
