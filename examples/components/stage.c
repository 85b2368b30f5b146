/* The loop around the kernels: spread the labels until nothing changes. */
#include <stdlib.h>

#include "septum_plugin.h"

typedef struct {
    uint32_t values, labels, start, spread, width;
    float threshold;
} Labelling;

static SeptumStatus number(const SeptumSetup *setup, const char *name, double *value) {
    const char *text = setup->parameter(setup, name);
    char *end = NULL;
    *value = text ? strtod(text, &end) : 0.0;
    if (text && end != text && !*end) return SEPTUM_OK;
    return setup->fail(setup, SEPTUM_BAD_PARAMETER, "`width` and `threshold` must be numbers");
}

static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **state) {
    double width, threshold;
    SEPTUM_TRY(number(setup, "width", &width));
    SEPTUM_TRY(number(setup, "threshold", &threshold));
    if (!(width >= 1 && width <= 1e9) || width != (uint32_t)width) {
        return setup->fail(setup, SEPTUM_BAD_PARAMETER, "`width` must be a whole number from 1 to 1e9");
    }
    Labelling stage = {.width = (uint32_t)width, .threshold = (float)threshold};
    SeptumConstant constant = {"width", septum_u32(stage.width)};
    SEPTUM_TRY(setup->input(setup, "value", SEPTUM_F32, &stage.values));
    SEPTUM_TRY(setup->output(setup, "", "component", SEPTUM_I32, &stage.labels));
    SEPTUM_TRY(setup->kernel(setup, "components.start_labels", &constant, 1, &stage.start));
    SEPTUM_TRY(setup->kernel(setup, "components.spread_labels", &constant, 1, &stage.spread));
    if (!(*state = malloc(sizeof stage))) return setup->fail(setup, SEPTUM_FAILED, "out of memory");
    *(Labelling *)*state = stage;
    return SEPTUM_OK;
}

static SeptumStatus run(const void *state, const SeptumRun *cx) {
    const Labelling *stage = state;
    SeptumSpan values, labels[2], has_changed, signed_labels;
    size_t pixels;
    SEPTUM_TRY(cx->input(cx, stage->values, &values, &pixels));
    if (pixels % stage->width) return cx->fail(cx, SEPTUM_BAD_INPUT, "the pixels do not fill whole rows of `width`");
    for (int i = 0; i < 2; i++) SEPTUM_TRY(cx->scratch(cx, "labels", SEPTUM_U32, 4, pixels, &labels[i]));
    SEPTUM_TRY(cx->scratch(cx, "has_changed", SEPTUM_U32, 4, 1, &has_changed));
    SeptumArgument start[] = {septum_span(values), septum_f32(stage->threshold), septum_span(labels[0])};
    SEPTUM_TRY(cx->launch(cx, stage->start, pixels, 0, start, 3));

    size_t tiles = (stage->width + 15) / 16 * ((pixels / stage->width + 15) / 16);
    for (uint32_t from = 0, goes_on = 1; goes_on; from = !from) {
        SeptumArgument spread[] = {septum_span(labels[from]), septum_span(labels[!from]), septum_span(has_changed)};
        SEPTUM_TRY(cx->fill(cx, has_changed, septum_u32(0)));
        SEPTUM_TRY(cx->launch(cx, stage->spread, tiles, 1, spread, 3));
        SEPTUM_TRY(cx->read(cx, has_changed, &goes_on, sizeof goes_on));
    }
    /* Both copies are the same now. As a signed number, a dark pixel's label is -1. */
    SEPTUM_TRY(cx->view(cx, labels[0], SEPTUM_I32, 4, 0, pixels, &signed_labels));
    return cx->output(cx, stage->labels, signed_labels);
}

static const char text[] =
#include "source.inc"
    ;
static const SeptumSource source = {sizeof source, "components.c", text};
static const char *const parameters[] = {"width", "threshold", NULL};
static const SeptumStage stage = {sizeof stage, "label", "Adds `component`: its first pixel's row, or -1",
                                  parameters, NULL, prepare, run, free};

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const SeptumSource *const sources[] = {&source, NULL};
    static const SeptumStage *const stages[] = {&stage, NULL};
    static const SeptumPlugin plugin = {SEPTUM_PLUGIN_VERSION, sizeof plugin, "components", sources, stages};
    return &plugin;
}
