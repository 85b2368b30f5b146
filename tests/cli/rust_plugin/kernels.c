
#define SIDE 16u
#define TILE (SIDE * SIDE)

/* `type` and `in` are keywords in Rust. */
STRUCT(Scale, FIELD(f32, factors, 2), FIELD(u32, type));

KERNEL(scale_rows, IN(f32, adc), UNIFORM(Scale, scale), VALUE(u32, in), VALUE(u32, offset),
       INOUT(f32, scaled)) {
    FOR_EACH(i, LEN(adc)) {
        scaled[i] = scale[0].factors[1] * adc[i] + (f32)(offset + scale[0].type + in);
    }
}
