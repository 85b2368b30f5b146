/* For an OpenCL device that does not promise to round division and roots of f32 correctly. It must do
 * so for f64, which has more than twice the digits, so rounding that again gives the right f32. */

/* A compiler that saw an f32 here would go back to the device's own operation. */
SEPTUM_INLINE f64 septum_widened(f32 x) { return as_double(as_ulong((f64)x) ^ SEPTUM_HIDDEN_ZERO); }

SEPTUM_INLINE f32 septum_divide_f32(f32 a, f32 b) { return (f32)(septum_widened(a) / (f64)b); }

#undef septum_sqrt_f32
SEPTUM_INLINE f32 septum_sqrt_f32(f32 x) { return (f32)sqrt(septum_widened(x)); }
