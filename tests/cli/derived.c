/* A stage that keeps the inverses of gains, and says on standard error when it derives them. */
#include <stdio.h>
#include <stdlib.h>

#include "septum_plugin.h"

static const char text[] =
    "#include <septum.h>\n"
    "KERNEL(invert, IN(f32, gain), OUT(f32, inverse, LEN(gain))) {\n"
    "    FOR_EACH(i, LEN(gain)) inverse[i] = 1.0f / gain[i];\n"
    "}\n";

typedef struct {
    uint32_t gain, inverses, output, invert;
} State;

static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **out) {
    (void)data;
    State state;
    SEPTUM_TRY(setup->input(setup, "gains.gain", SEPTUM_F32, &state.gain));
    SEPTUM_TRY(setup->derived(setup, "inverses", &state.gain, 1, &state.inverses));
    SEPTUM_TRY(setup->output(setup, "inverses", "inverse", SEPTUM_F32, &state.output));
    SEPTUM_TRY(setup->kernel(setup, "keeper.invert", NULL, 0, &state.invert));
    if (!(*out = malloc(sizeof state))) return setup->fail(setup, SEPTUM_FAILED, "no memory");
    *(State *)*out = state;
    return SEPTUM_OK;
}

static SeptumStatus run(const void *opaque, const SeptumRun *cx) {
    const State *state = opaque;
    uint32_t is_kept;
    SeptumSpan inverses;
    size_t len;
    SEPTUM_TRY(cx->kept(cx, state->inverses, &is_kept, &inverses, &len));
    if (!is_kept) {
        fputs("the stage derives\n", stderr);
        SeptumSpan gain;
        SEPTUM_TRY(cx->input(cx, state->gain, &gain, &len));
        SEPTUM_TRY(cx->scratch(cx, "inverses", SEPTUM_F32, sizeof(float), len, &inverses));
        SeptumArgument arguments[] = {septum_span(gain), septum_span(inverses)};
        SEPTUM_TRY(cx->launch(cx, state->invert, len, /* in_blocks */ 0, arguments, 2));
        SEPTUM_TRY(cx->keep(cx, state->inverses, inverses));
    }
    return cx->output(cx, state->output, inverses);
}

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const char *const parameters[] = {NULL};
    static const SeptumStage stage = {
        sizeof stage, "inverses", "Inverts gains", parameters, NULL, prepare, run, free,
    };
    static const SeptumSource source = {sizeof source, "keeper.c", text};
    static const SeptumSource *const sources[] = {&source, NULL};
    static const SeptumStage *const stages[] = {&stage, NULL};
    static const SeptumPlugin plugin = {1, sizeof plugin, "keeper", sources, stages};
    return host_version >= 1 ? &plugin : NULL;
}
