/* Copying and filling bytes. Each access is checked like any other index. */

static void *memcpy(void *to, const void *from, u64 size_bytes) {
    u8 *to_bytes = (u8 *)to;
    const u8 *from_bytes = (const u8 *)from;
    for (u64 i = 0u; i < size_bytes; i++) to_bytes[i] = from_bytes[i];
    return to;
}

static void *memset(void *to, i32 byte, u64 size_bytes) {
    u8 *to_bytes = (u8 *)to;
    for (u64 i = 0u; i < size_bytes; i++) to_bytes[i] = (u8)byte;
    return to;
}
