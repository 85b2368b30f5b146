/* Small kernels whose order shows in their results. */
#include <septum.h>

/* Two of these in a row give another result if they are swapped. */
KERNEL(stir, INOUT(u32, x), VALUE(u32, salt)) {
    FOR_EACH(i, LEN(x)) x[i] = x[i] * 31u + salt;
}

KERNEL(blend, IN(u32, from), INOUT(u32, to, LEN(from))) {
    FOR_EACH(i, LEN(to)) to[i] = to[i] * 7u + from[i];
}

/* Takes long, so that whatever does not wait for it overtakes it. */
KERNEL(slow_copy, IN(u32, from), OUT(u32, to, LEN(from)), VALUE(u32, rounds)) {
    FOR_EACH(i, LEN(to)) {
        /* An xorshift generator, only to pass the time. */
        u32 state = rounds | 1u;
        for (u32 round = 0u; round < rounds; round++) {
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
        }
        /* The state is never zero, but the compiler cannot know that and drop the loop. */
        to[i] = state != 0u ? ATOMIC_LOAD(&from[i]) : 0u;
    }
}

/* Fails at each value of at least `least`. */
KERNEL(refuse, IN(u32, x), VALUE(u32, least), ERROR(large, "the value is too large")) {
    FOR_EACH(i, LEN(x)) if (x[i] >= least) FAIL(large, i);
}

/* Repeats a table from constant memory. */
KERNEL(look_up, UNIFORM(u32, table), OUT(u32, out)) {
    FOR_EACH(i, LEN(out)) out[i] = table[i % LEN(table)];
}

KERNEL(mark, INOUT(u8, bytes)) {
    FOR_EACH(i, LEN(bytes)) bytes[i] += 1;
}

/* Writes to a span that it declares as an input. So a test can see whether it ran, even where its
 * outputs would count as failed. */
KERNEL(leave_trace, UNCHECKED, IN(u32, trace)) {
    FOR_EACH(i, 1u) ATOMIC_ADD((GLOBAL u32 *)trace, 1u);
}
