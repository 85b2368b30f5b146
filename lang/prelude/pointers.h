/* A pointer holds no address: only which array it is into, and where. src/passes/regions.rs has more. */
typedef struct {
    i64 offset;
    i64 indices[SEPTUM_POINTER_INDICES];
    u32 region;
} SeptumPointer;

SEPTUM_INLINE SeptumPointer septum_point(u32 region) {
    SeptumPointer pointer = {0};
    pointer.region = region;
    return pointer;
}

SEPTUM_INLINE SeptumPointer septum_with_index(SeptumPointer pointer, u32 position, i64 index) {
    pointer.indices[position] = index;
    return pointer;
}

SEPTUM_INLINE SeptumPointer septum_with_offset(SeptumPointer pointer, i64 offset) {
    pointer.offset = offset;
    return pointer;
}
