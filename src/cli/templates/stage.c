/* A stage is host code that launches kernels: the place for loops, scratch memory and several
 * launches. */
#include <stdlib.h>

#include "septum_plugin.h"

/* The numbers that septum gave the stage's columns and its kernel. */
typedef struct {
    uint32_t adc;
    uint32_t energy;
    uint32_t calibrate;
} Energies;

static SeptumStatus read_gain(const SeptumSetup *setup, float *gain) {
    const char *text = setup->parameter(setup, "gain");
    char *end = NULL;
    if (text) *gain = strtof(text, &end);
    if (!text || end == text || *end) {
        return setup->fail(setup, SEPTUM_BAD_PARAMETER, "`gain` must be a number");
    }
    return SEPTUM_OK;
}

static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **state) {
    float gain = 0.0f;
    SEPTUM_TRY(read_gain(setup, &gain));
    SeptumConstant constants[] = {{"gain", septum_f32(gain)}};

    Energies stage;
    SEPTUM_TRY(setup->input(setup, "adc", SEPTUM_F32, &stage.adc));
    SEPTUM_TRY(setup->output(setup, "", "energy", SEPTUM_F32, &stage.energy));
    SEPTUM_TRY(setup->kernel(setup, "@NAME@.calibrate", constants, 1, &stage.calibrate));

    Energies *kept = malloc(sizeof stage);
    if (!kept) return setup->fail(setup, SEPTUM_FAILED, "out of memory");
    *kept = stage;
    *state = kept;
    return SEPTUM_OK;
}

static SeptumStatus run(const void *state, const SeptumRun *cx) {
    const Energies *stage = state;
    SeptumSpan adc, energy;
    size_t rows;
    SEPTUM_TRY(cx->input(cx, stage->adc, &adc, &rows));
    SEPTUM_TRY(cx->scratch(cx, "energy", SEPTUM_F32, sizeof(float), rows, &energy));

    SeptumArgument arguments[] = {septum_span(adc), septum_span(energy)};
    SEPTUM_TRY(cx->launch(cx, stage->calibrate, rows, /* in_blocks */ 0, arguments, 2));
    return cx->output(cx, stage->energy, energy);
}

static const char text[] =
#include "source.inc"
    ;
static const SeptumSource source = {.size = sizeof source, .name = "@NAME@.c", .text = text};

static const char *const parameters[] = {"gain", NULL};
static const SeptumStage stage = {
    .size = sizeof stage,
    .name = "energies",
    .about = "Adds `energy`",
    .parameters = parameters,
    .prepare = prepare,
    .run = run,
    .destroy = free,
};

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const SeptumSource *const sources[] = {&source, NULL};
    static const SeptumStage *const stages[] = {&stage, NULL};
    static const SeptumPlugin plugin = {
        .version = SEPTUM_PLUGIN_VERSION,
        .size = sizeof plugin,
        .name = "@NAME@",
        .sources = sources,
        .stages = stages,
        .plugin_version = "0.1.0",
    };
    return &plugin;
}
