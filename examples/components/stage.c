/* The host's loop around the kernels of components.c: spread the labels until nothing changes. */
#include <stdlib.h>

#include "septum_plugin.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* As in components.c. */
enum { TILE_SIDE = 16 };
/* What the size of a launch counts. */
enum { IN_ITEMS = 0, IN_BLOCKS = 1 };

/* What `prepare` keeps for `run`: the parameters, and handles to the columns and kernels. */
typedef struct {
    uint32_t width;
    float threshold;
    uint32_t value_column;
    uint32_t component_column;
    uint32_t start_kernel;
    uint32_t spread_kernel;
} Labelling;

static SeptumStatus read_number(const SeptumSetup *setup, const char *name, double *value) {
    const char *text = setup->parameter(setup, name);
    if (text) {
        char *end;
        *value = strtod(text, &end);
        if (end != text && *end == '\0') return SEPTUM_OK;
    }
    return setup->fail(setup, SEPTUM_BAD_PARAMETER, "`width` and `threshold` must be numbers");
}

/* Checks the parameters, and declares the columns and kernels that `run` uses. */
static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **state) {
    double width = 0.0;
    double threshold = 0.0;
    SEPTUM_TRY(read_number(setup, "width", &width));
    SEPTUM_TRY(read_number(setup, "threshold", &threshold));
    if (!(width >= 1 && width <= 1e9) || width != (uint32_t)width) {
        return setup->fail(setup, SEPTUM_BAD_PARAMETER,
                           "`width` must be a whole number from 1 to 1e9");
    }

    Labelling stage = {.width = (uint32_t)width, .threshold = (float)threshold};
    SEPTUM_TRY(setup->input(setup, "value", SEPTUM_F32, &stage.value_column));
    SEPTUM_TRY(setup->output(setup, "", "component", SEPTUM_I32, &stage.component_column));

    SeptumConstant constant = {"width", septum_u32(stage.width)};
    SEPTUM_TRY(setup->kernel(setup, "components.start_labels", &constant, 1, &stage.start_kernel));
    SEPTUM_TRY(
        setup->kernel(setup, "components.spread_labels", &constant, 1, &stage.spread_kernel));

    Labelling *kept = malloc(sizeof *kept);
    if (!kept) return setup->fail(setup, SEPTUM_FAILED, "out of memory");
    *kept = stage;
    *state = kept;
    return SEPTUM_OK;
}

/* How many tiles cover a line of `pixels`. */
static size_t tiles_for(size_t pixels) {
    return (pixels + TILE_SIDE - 1) / TILE_SIDE;
}

/* Labels one image. */
static SeptumStatus run(const void *state, const SeptumRun *cx) {
    const Labelling *stage = state;

    SeptumSpan values;
    size_t pixels;
    SEPTUM_TRY(cx->input(cx, stage->value_column, &values, &pixels));
    if (pixels % stage->width != 0) {
        return cx->fail(cx, SEPTUM_BAD_INPUT, "the pixels do not fill whole rows of `width`");
    }

    SeptumSpan before, after, changed_flag;
    SEPTUM_TRY(cx->scratch(cx, "labels", SEPTUM_U32, sizeof(uint32_t), pixels, &before));
    SEPTUM_TRY(cx->scratch(cx, "labels", SEPTUM_U32, sizeof(uint32_t), pixels, &after));
    SEPTUM_TRY(cx->scratch(cx, "has_changed", SEPTUM_U32, sizeof(uint32_t), 1, &changed_flag));

    SeptumArgument start[] = {
        septum_span(values),
        septum_f32(stage->threshold),
        septum_span(before),
    };
    SEPTUM_TRY(cx->launch(cx, stage->start_kernel, pixels, IN_ITEMS, start, COUNT_OF(start)));

    size_t tiles = tiles_for(stage->width) * tiles_for(pixels / stage->width);
    uint32_t has_changed;
    do {
        SeptumArgument spread[] = {
            septum_span(before),
            septum_span(after),
            septum_span(changed_flag),
        };
        SEPTUM_TRY(cx->fill(cx, changed_flag, septum_u32(0)));
        SEPTUM_TRY(
            cx->launch(cx, stage->spread_kernel, tiles, IN_BLOCKS, spread, COUNT_OF(spread)));
        SEPTUM_TRY(cx->read(cx, changed_flag, &has_changed, sizeof has_changed));

        /* This launch's output is the next one's input. */
        SeptumSpan newest = after;
        after = before;
        before = newest;
    } while (has_changed);

    /* Both copies are the same now. As a signed number, a dark pixel's label is -1. */
    SeptumSpan components;
    SEPTUM_TRY(cx->view(cx, before, SEPTUM_I32, sizeof(int32_t), 0, pixels, &components));
    return cx->output(cx, stage->component_column, components);
}

/* build.sh writes components.c into source.inc, as a C string. */
static const char source_text[] =
#include "source.inc"
    ;
static const SeptumSource source = {sizeof source, "components.c", source_text};

static const char *const parameters[] = {"width", "threshold", NULL};
static const SeptumStage label_stage = {
    .size = sizeof label_stage,
    .name = "label",
    .about = "Adds `component`: its first pixel's row, or -1",
    .parameters = parameters,
    .prepare = prepare,
    .run = run,
    .destroy = free,
};

/* The one function that the library exports. */
const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const SeptumSource *const sources[] = {&source, NULL};
    static const SeptumStage *const stages[] = {&label_stage, NULL};
    static const SeptumPlugin plugin = {
        SEPTUM_PLUGIN_VERSION, sizeof plugin, "components", sources, stages,
    };
    return &plugin;
}
