/* A replayable stage that lists the rows above a threshold. It says on standard error when it runs. */
#include <stdio.h>
#include <stdlib.h>

#include "septum_plugin.h"

static const char text[] =
    "#include <septum.h>\n"
    "KERNEL(list, IN(u32, adc), OUT(u32, rows), OUT(u32, count)) {\n"
    "    FOR_EACH(one, 1) {\n"
    "        u32 found = 0;\n"
    "        for (u32 row = 0; row < LEN(adc); row++) {\n"
    "            if (adc[row] <= 5) continue;\n"
    "            if (found < LEN(rows)) rows[found] = row;\n"
    "            found++;\n"
    "        }\n"
    "        count[0] = found;\n"
    "    }\n"
    "}\n";

typedef struct {
    uint32_t adc, rows, list;
} State;

static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **out) {
    (void)data;
    State state;
    setup->replayable(setup);
    SEPTUM_TRY(setup->input(setup, "adc", SEPTUM_U32, &state.adc));
    SEPTUM_TRY(setup->output(setup, "hits", "row", SEPTUM_U32, &state.rows));
    SEPTUM_TRY(setup->kernel(setup, "above.list", NULL, 0, &state.list));
    if (!(*out = malloc(sizeof state))) return setup->fail(setup, SEPTUM_FAILED, "no memory");
    *(State *)*out = state;
    return SEPTUM_OK;
}

static SeptumStatus run(const void *opaque, const SeptumRun *cx) {
    const State *state = opaque;
    fputs("the stage runs\n", stderr);

    SeptumSpan adc, rows, count;
    SeptumLength adc_length, found;
    SEPTUM_TRY(cx->column(cx, state->adc, &adc, &adc_length));
    size_t capacity = cx->capacity(cx, "rows", 2);
    SEPTUM_TRY(cx->scratch(cx, "rows", SEPTUM_U32, sizeof(uint32_t), capacity, &rows));
    SEPTUM_TRY(cx->scratch(cx, "count", SEPTUM_U32, sizeof(uint32_t), 1, &count));

    SeptumArgument arguments[] = {
        septum_sized(adc, adc_length),
        septum_span(rows),
        septum_span(count),
    };
    SEPTUM_TRY(cx->launch(cx, state->list, 1, /* in_blocks */ 0, arguments, 3));
    SEPTUM_TRY(cx->fitted_length(cx, "rows", count, &found));

    SeptumSpan used;
    SEPTUM_TRY(cx->view(cx, rows, SEPTUM_U32, sizeof(uint32_t), 0, found.capacity, &used));
    return cx->output_column(cx, state->rows, used, found);
}

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const char *const parameters[] = {NULL};
    static const SeptumStage stage = {
        sizeof stage, "rows", "Lists rows", parameters, NULL, prepare, run, free,
    };
    static const SeptumSource source = {sizeof source, "above.c", text};
    static const SeptumSource *const sources[] = {&source, NULL};
    static const SeptumStage *const stages[] = {&stage, NULL};
    static const SeptumPlugin plugin = {1, sizeof plugin, "above", sources, stages};
    return host_version >= 1 ? &plugin : NULL;
}
