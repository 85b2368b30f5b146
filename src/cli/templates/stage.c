/* A stage is host code that launches kernels: the place for loops, scratch memory and several launches. */
#include <stdlib.h>

#include "septum_plugin.h"

typedef struct { uint32_t adc, energy, calibrate; } Energies;

static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **state) {
    const char *text = setup->parameter(setup, "gain");
    char *end = NULL;
    SeptumConstant gain = {"gain", septum_f32(text ? strtof(text, &end) : 0.0f)};
    if (!text || end == text || *end) return setup->fail(setup, SEPTUM_BAD_PARAMETER, "`gain` must be a number");

    Energies stage;
    SEPTUM_TRY(setup->input(setup, "adc", SEPTUM_F32, &stage.adc));
    SEPTUM_TRY(setup->output(setup, "", "energy", SEPTUM_F32, &stage.energy));
    SEPTUM_TRY(setup->kernel(setup, "@NAME@.calibrate", &gain, 1, &stage.calibrate));
    if (!(*state = malloc(sizeof stage))) return setup->fail(setup, SEPTUM_FAILED, "out of memory");
    *(Energies *)*state = stage;
    return SEPTUM_OK;
}

static SeptumStatus run(const void *state, const SeptumRun *cx) {
    const Energies *stage = state;
    SeptumSpan adc, energy;
    size_t rows;
    SEPTUM_TRY(cx->input(cx, stage->adc, &adc, &rows));
    SEPTUM_TRY(cx->scratch(cx, "energy", SEPTUM_F32, sizeof(float), rows, &energy));
    SeptumArgument arguments[] = {septum_span(adc), septum_span(energy)};
    SEPTUM_TRY(cx->launch(cx, stage->calibrate, rows, 0, arguments, 2));
    return cx->output(cx, stage->energy, energy);
}

static const char text[] =
#include "source.inc"
    ;
static const SeptumSource source = {sizeof source, "@NAME@.c", text};
static const char *const parameters[] = {"gain", NULL};
static const SeptumStage stage = {sizeof stage, "energies", "Adds `energy`", parameters, NULL, prepare, run, free};

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const SeptumSource *const sources[] = {&source, NULL};
    static const SeptumStage *const stages[] = {&stage, NULL};
    static const SeptumPlugin plugin = {SEPTUM_PLUGIN_VERSION, sizeof plugin, "@NAME@", sources, stages};
    return &plugin;
}
