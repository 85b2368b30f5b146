/* Kernels that fault on bad arguments. The tests find the line of each fault by its comment. */
#include <assert.h>
#include <septum.h>

#define ARRAY_LEN 8u

KERNEL(read_span, IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    FOR_EACH(i, LEN(at)) out[i] = table[at[i]]; /* read_span */
}

KERNEL(write_span, IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    FOR_EACH(i, LEN(at)) {
        if (at[i] != 0) table[at[i]] = 1u; /* write_span */
        out[i] = 0u;
    }
}

KERNEL(add_to_span, IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    FOR_EACH(i, LEN(at)) {
        ATOMIC_ADD(&table[at[i]], 1u); /* add_to_span */
        out[i] = 0u;
    }
}

KERNEL(write_private, IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    FOR_EACH(i, LEN(at)) {
        u32 own[ARRAY_LEN];
        for (u32 k = 0u; k < ARRAY_LEN; k++) own[k] = k;
        own[at[i]] = table[0]; /* write_private */
        out[i] = own[i % ARRAY_LEN];
    }
}

KERNEL(read_shared, BLOCK(32), IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    SHARED(u32, tile, ARRAY_LEN);
    FOR_EACH_BLOCK(b, LEN(at) / 32u) {
        PHASE(t) if (t < ARRAY_LEN) tile[t] = table[t];
        PHASE(t) out[32u * b + t] = tile[at[32u * b + t]]; /* read_shared */
    }
}

FUNCTION u32 element(GLOBAL u32 *start, i32 offset) {
    return start[offset]; /* read_in_helper */
}

KERNEL(read_in_helper, IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    FOR_EACH(i, LEN(at)) out[i] = element(table + 2, at[i] - 2);
}

KERNEL(gather_lanes, IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    FOR_EACH_LANES(i, LEN(at)) {
        vu32 values = GATHER(table, LOAD(at, i, LIVE(i)), LIVE(i)); /* gather_lanes */
        STORE(out, i, values, LIVE(i));
    }
}

KERNEL(load_lanes, IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    FOR_EACH_LANES(i, LEN(at)) STORE(out, i, LOAD(table, i, LIVE(i)), LIVE(i)); /* load_lanes */
}

KERNEL(store_lanes, IN(i32, at), INOUT(u32, table), OUT(u32, out, LEN(at))) {
    FOR_EACH_LANES(i, LEN(at)) STORE(table, i, SPLAT(vu32, 1u), LIVE(i)); /* store_lanes */
}

/* Past the end a thread reads zeros, and so would never find a mark. */
KERNEL(find_mark, BLOCK(32), IN(u32, marks), OUT(u32, found)) {
    PER_THREAD(u32, at);
    PER_THREAD(u32, is_searching);
    FOR_EACH_BLOCK(b, 1u) {
        PHASE(t) OWN(at) = t;
        do {
            PHASE(t) {
                OWN(is_searching) = marks[OWN(at)] == 0u; /* find_mark */
                OWN(at) += OWN(is_searching);
            }
        } while (BLOCK_ANY(is_searching));
        PHASE(t) found[t] = OWN(at);
    }
}

KERNEL(divide, IN(u32, x), OUT(u32, out, LEN(x))) {
    FOR_EACH(i, LEN(x)) out[i] = 60u / x[i]; /* divide */
}

KERNEL(insist, IN(u32, x), OUT(u32, out, LEN(x))) {
    FOR_EACH(i, LEN(x)) {
        assert(x[i] != 0u); /* insist */
        out[i] = x[i];
    }
}

KERNEL(write_input, IN(u32, x), OUT(u32, out, LEN(x))) {
    FOR_EACH(i, LEN(x)) {
        if (x[i] == 0u) ((GLOBAL u32 *)x)[i] = 1u; /* write_input */
        out[i] = 0u;
    }
}

KERNEL(refuse_and_divide, IN(u32, x), OUT(u32, out, LEN(x)), ERROR(large, "x is too large")) {
    FOR_EACH(i, LEN(x)) {
        if (x[i] > 60u) FAIL(large, i);
        out[i] = 60u / (x[i] % 99u);
    }
}

/* The index is the same for all items but for `i`, so its test moves before the loop. */
KERNEL(divide_if_safe, IN(u32, x), OUT(u32, out, LEN(x))) {
    u32 divisor = x[0];
    FOR_EACH(i, LEN(x)) out[i] = divisor ? x[i + LEN(x) / divisor] : 7u;
}

/* After the fault each loop has 65,535 rounds. */
KERNEL(nest_deeply, IN(u32, x), OUT(u32, out, LEN(x))) {
    FOR_EACH(i, LEN(x)) {
        u16 rounds = x[i + 3u] - 1u; /* nest_deeply */
        u32 mixed = 1u;
        for (int a = 0; a < rounds; a++)
            for (int b = 0; b < rounds; b++)
                for (int c = 0; c < rounds; c++) mixed = mixed * mixed + c;
        out[i] = mixed;
    }
}

KERNEL(store_between_phases, BLOCK(64), OUT(u32, out)) {
    SHARED(u32, visits, 1);
    FOR_EACH_BLOCK(b, LEN(out)) {
        visits[0] += 1u;
        PHASE(t) if (t == 0u) out[b] = visits[0];
        out[b] += 10u;
    }
}
