/* Numbers the frames: the groups of hits that never mix. */

KERNEL(mark_firsts, IN(u32, first_rows), OUT(u8, is_first, LEN(first_rows))) {
    FOR_EACH(row, LEN(first_rows)) is_first[row] = first_rows[row] == row;
}

/* `starts` has the first row of each frame, in the order of their numbers. Each of those rows gets
 * its frame's number. */
KERNEL(number_frames, IN(u32, starts), OUT(u32, numbers)) {
    FOR_EACH(frame, LEN(starts)) numbers[starts[frame]] = frame;
}
