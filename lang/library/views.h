/* Ragged data: the values of all groups end to end, and a span of offsets with one more entry
 * than there are groups. */

/* The positions of a group's values. A view of a group that does not exist is empty. */
typedef struct {
    u32 first, end;
} View;

/* The groups from `first` up to `end`, as one. */
static View septum_view(const u32 *offsets, u32 len, u32 first, u32 end) {
    View view = {0u, 0u};
    if (len != 0u && first < MIN(end, len - 1u)) {
        view.first = offsets[first];
        view.end = MAX(offsets[MIN(end, len - 1u)], view.first);
    }
    return view;
}

static View septum_view_of(const u32 *offsets, u32 len, u32 group, bool is_kept) {
    return septum_view(offsets, len, group, is_kept ? group + 1u : 0u);
}

static u32 septum_view_len(View view) { return view.end - view.first; }
