/* Ragged data: the values of all groups end to end, and a span of offsets with one more entry than there are groups.
 * A view is the positions of a group's values. One of a group that does not exist is empty. */

typedef struct { u32 first, end; } View;

FUNCTION View septum_view(GLOBAL const u32 *offsets, u32 len, u32 first, u32 end) {
    View view = {0u, 0u};
    if (len != 0u && first < MIN(end, len - 1u)) {
        view.first = offsets[first];
        view.end = MAX(offsets[MIN(end, len - 1u)], view.first);
    }
    return view;
}

FUNCTION View septum_view_of(GLOBAL const u32 *offsets, u32 len, u32 group, bool is_kept) {
    return septum_view(offsets, len, group, is_kept ? group + 1u : 0u);
}

#define VIEW(offsets, group) septum_view_of(offsets, LEN(offsets), group, true)
/* The groups from `first` up to `end`, as one. */
#define VIEW_RANGE(offsets, first, end) septum_view(offsets, LEN(offsets), first, end)
/* Empty also where the span `mask` has a zero, or no entry. `group` is evaluated more than once. */
#define VIEW_MASKED(offsets, group, mask) \
    septum_view_of(offsets, LEN(offsets), group, (u32)(group) < LEN(mask) && (mask)[group] != 0)
#define VIEW_LEN(view) ((view).end - (view).first)

/* Plain loops over a view, inside one thread. The second goes a group of lanes at a time, and has LIVE(i). */
#define FOR_EACH_IN(i, view) for (u32 i = (view).first, septum_end_##i = (view).end; i < septum_end_##i; i++)
#define FOR_EACH_LANES_IN(i, view) for (u32 i = (view).first, septum_end_##i = (view).end; i < septum_end_##i; i += LANES)
