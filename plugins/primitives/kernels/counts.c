/* Keeps a count on the device. The engine launches this for a stage's lengths and flags. */
#include <septum.h>

/* Sets `count` to the number in `words`, low word first, plus `addend`. A number above `capacity` is
 * an error if it `must_fit`, which keeps all later kernels from running. Otherwise it is cut. */
KERNEL(take_count, IN(u32, words), VALUE(u32, capacity), VALUE(u32, must_fit), VALUE(i32, addend),
       OUT(u32, count), ERROR(overflow, "a count is past its capacity, or a flag is set")) {
    FOR_EACH(i, 1u) {
        bool fits = words[0] <= capacity;
        for (u32 word = 1u; word < LEN(words); word++) {
            if (words[word] != 0u) fits = false;
        }
        if (must_fit && !fits) FAIL(overflow, 0u);

        i64 sum = (i64)(fits ? words[0] : capacity) + addend;
        count[0] = sum < 0 ? 0u : (u32)sum;
    }
}
