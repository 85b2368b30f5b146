/* The table `layers`: what the hits and the detector table say of each layer. */

typedef struct {
    /* These are 0 if the layer has no hits. Stray hits may widen the first two, which only bound
     * windows. */
    f32 r_min;
    f32 r_max;
    f32 r_middle;
    /* The largest |z| of a hit. */
    f32 z_max;
    f32 rphi_variance;
    f32 z_variance;
    /* Of the angle by which a track of 1 GeV is scattered at normal incidence. */
    f32 scattering_variance;
    /* What a fast particle loses at normal incidence, in GeV. */
    f32 energy_loss;
} Layer;

/* The table has one whole column after another, in the order of the fields. */
#define LAYER_COLUMNS 8u

FUNCTION Layer read_layer(const f32 *table, u32 layers, u32 number) {
    Layer layer = {
        .r_min = table[number],
        .r_max = table[layers + number],
        .r_middle = table[2u * layers + number],
        .z_max = table[3u * layers + number],
        .rphi_variance = table[4u * layers + number],
        .z_variance = table[5u * layers + number],
        .scattering_variance = table[6u * layers + number],
        .energy_loss = table[7u * layers + number],
    };
    return layer;
}

FUNCTION bool has_hits(Layer layer) { return layer.r_max > 0.0f; }

FUNCTION f32 half_thickness(Layer layer) {
    return MAX(layer.r_max - layer.r_middle, layer.r_middle - layer.r_min);
}

/* A row of the detector table. The fields are those of a Layer, but not squared. */
STRUCT(Sensor, FIELD(f32, rphi_error), FIELD(f32, z_error), FIELD(f32, scattering),
       FIELD(f32, energy_loss));

/* Smaller errors than this would be lost in the rounding of the Kalman filter. */
#define MIN_HIT_ERROR_MM 0.001f

/* `ranges` and `extents` were measured around `old_centre`, and the table is for radii around
 * `centre`. With no detector table, `sensors` is empty. */
KERNEL(describe_layers, EXACT, IN(f32, ranges), IN(u32, extents), IN(Sensor, sensors),
       IN(f32, old_centre), IN(f32, centre), VALUE(f32, resolution), OUT(f32, table),
       CONSTANT(u32, layers), CONSTANT(f32, scattering)) {
    FOR_EACH(layer, layers) {
        Sensor sensor = {resolution, resolution, scattering, 0.0f};
        if (LEN(sensors) != 0u) sensor = sensors[layer];

        f32 shift = sqrtf(square(centre[0] - old_centre[0]) + square(centre[1] - old_centre[1]));
        if (ranges[layers + layer] == 0.0f) shift = 0.0f;

        table[layer] = ranges[layer] - shift;
        table[layers + layer] = ranges[layers + layer] + shift;
        table[2u * layers + layer] = ranges[2u * layers + layer];
        table[3u * layers + layer] = f32_from_bits(~extents[EXTENT_WORDS * layer + LARGEST_Z]);
        table[4u * layers + layer] = square(MAX(sensor.rphi_error, MIN_HIT_ERROR_MM));
        table[5u * layers + layer] = square(MAX(sensor.z_error, MIN_HIT_ERROR_MM));
        table[6u * layers + layer] = square(sensor.scattering);
        table[7u * layers + layer] = sensor.energy_loss;
    }
}

#define PION_MASS_GEV 0.14f
