/* Takes roads in the order of their scores, and skips those that share a hit with one taken.
 *
 * That is done in rounds. Each open road bids for its hits, and one that wins them all comes before
 * every rival that is left. */

enum { LOST, TAKEN, OPEN };
#define NO_BID (~(u64)0)

/* In the order of the scores, and then of the roads. */
FUNCTION u64 bid_of(f32 score, u32 road) {
    u32 bits = f32_to_bits(score);
    return (u64)(bits ^ (bits >> 31 ? U32_MAX : 0x80000000u)) << 32 | road;
}

/* What the first round starts from, in one command and not three fills. */
KERNEL(open_roads, IN(f32, scores), OUT(u8, states, LEN(scores)), OUT(u8, is_used),
       OUT(u64, bids, LEN(is_used))) {
    FOR_EACH(road, LEN(states)) states[road] = scores[road] < MAX_SCORE ? OPEN : LOST;
    FOR_EACH(hit, LEN(is_used)) {
        is_used[hit] = 0;
        bids[hit] = NO_BID;
    }
}

/* `bids` starts as NO_BID, for the hits of open roads. */
KERNEL(bid_for_hits, IN(u32, hits), IN(f32, scores), IN(u8, is_used),
       INOUT(u8, states, LEN(scores)), INOUT(u64, bids), CONSTANT(u32, layers)) {
    u32 stride = ROAD_STRIDE;
    FOR_EACH(road, LEN(scores)) {
        if (states[road] != OPEN) continue;
        bool is_free = true;
        for (u32 layer = 0u; layer < layers; layer++) {
            u32 hit = hits[layer * stride + road];
            if (hit != NO_HIT) is_free &= !is_used[hit];
        }
        if (!is_free) {
            states[road] = LOST;
            continue;
        }

        u64 bid = bid_of(scores[road], road);
        for (u32 layer = 0u; layer < layers; layer++) {
            u32 hit = hits[layer * stride + road];
            if (hit != NO_HIT) ATOMIC_MIN(&bids[hit], bid);
        }
    }
}

/* A road that is still open after the round clears its `next_bids`, and sets `is_any_open` unless
 * that is empty. */
KERNEL(award_hits, IN(u32, hits), IN(f32, scores), IN(u64, bids), INOUT(u8, states, LEN(scores)),
       INOUT(u8, is_used), INOUT(u64, next_bids), INOUT(u32, is_any_open), CONSTANT(u32, layers)) {
    u32 stride = ROAD_STRIDE;
    FOR_EACH(road, LEN(scores)) {
        if (states[road] != OPEN) continue;
        u64 bid = bid_of(scores[road], road);
        bool has_won = true;
        for (u32 layer = 0u; layer < layers; layer++) {
            u32 hit = hits[layer * stride + road];
            if (hit != NO_HIT) has_won &= bids[hit] == bid;
        }

        for (u32 layer = 0u; layer < layers; layer++) {
            u32 hit = hits[layer * stride + road];
            if (hit == NO_HIT) continue;
            if (has_won) {
                is_used[hit] = 1;
            } else {
                ATOMIC_STORE(&next_bids[hit], NO_BID);
            }
        }
        if (has_won) {
            states[road] = TAKEN;
        } else if (LEN(is_any_open) != 0u) {
            ATOMIC_STORE(&is_any_open[0], 1u);
        }
    }
}
