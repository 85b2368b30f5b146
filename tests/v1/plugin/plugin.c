/* A plugin that calls every function of version 1. Its stage lists 2 * adc - 1 for the counts above a threshold. */
#include <stdlib.h>

#include "septum_plugin.h"

#define EXPECT(table, holds) if (!(holds)) return (table)->fail(table, SEPTUM_FAILED, "not so: " #holds)

static const char text[] =
    "#include <septum.h>\n"
    "KERNEL(pick, IN(f32, x), UNIFORM(f32, least), OUT(f32, picked), INOUT(u32, count)) {\n"
    "    FOR_EACH(once, 1u) for (u32 i = 0u; i < LEN(x); i++)\n"
    "        if (x[i] > least[0] && count[0]++ < LEN(picked)) picked[count[0] - 1u] = x[i];\n"
    "}\n"
    "KERNEL(stretch, INOUT(f32, x), VALUE(i32, offset), CONSTANT(f32, factor)) {\n"
    "    FOR_EACH(i, LEN(x)) x[i] = x[i] * factor + offset;\n"
    "}\n";

typedef struct {
    uint32_t adc, doubled, pick, stretch;
    float least;
} State;

static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **out) {
    const char *least = setup->parameter(setup, "least");
    if (!least) return setup->fail(setup, SEPTUM_BAD_PARAMETER, data);
    State state = {.least = strtof(least, NULL)};
    SeptumType type;
    SeptumConstant factor = {"factor", septum_f32(2.0f)};
    EXPECT(setup, setup->column(setup, "adc", &type) == 1 && setup->column(setup, "absent", &type) == 0);
    EXPECT(setup, setup->input(setup, "absent", SEPTUM_F32, &state.adc) != SEPTUM_OK && *setup->error(setup));
    SEPTUM_TRY(setup->input(setup, "adc", SEPTUM_F32, &state.adc));
    SEPTUM_TRY(setup->output(setup, "picked", "doubled", SEPTUM_F32, &state.doubled));
    SEPTUM_TRY(setup->kernel(setup, "frozen.pick", NULL, 0, &state.pick));
    SEPTUM_TRY(setup->kernel(setup, "frozen.stretch", &factor, 1, &state.stretch));
    setup->note(setup, "a note from version 1");
    EXPECT(setup, *out = malloc(sizeof state));
    *(State *)*out = state;
    return SEPTUM_OK;
}

static SeptumStatus run(const void *opaque, const SeptumRun *cx) {
    const State *state = opaque;
    SeptumSpan adc, least, room, count, copy, used;
    size_t rows, capacity = cx->capacity(cx, "picked", 1);
    uint32_t found = 0;
    SEPTUM_TRY(cx->input(cx, state->adc, &adc, &rows));
    EXPECT(cx, rows == cx->rows && !cx->is_safe(cx, state->pick));
    EXPECT(cx, cx->fill(cx, adc, septum_f32(0.0f)) != SEPTUM_OK && *cx->error(cx));
    SEPTUM_TRY(cx->uniform(cx, "least", SEPTUM_F32, 4, &state->least, 4, &least));
    SEPTUM_TRY(cx->scratch(cx, "room", SEPTUM_F32, 4, capacity, &room));
    SEPTUM_TRY(cx->scratch(cx, "count", SEPTUM_U32, 4, 1, &count));
    SEPTUM_TRY(cx->fill(cx, room, septum_f32(0.0f)));
    SEPTUM_TRY(cx->write(cx, count, &found, sizeof found));
    SeptumArgument pick[] = {septum_span(adc), septum_span(least), septum_span(room), septum_span(count)};
    SeptumArgument stretch[] = {septum_counted(room, count), septum_i32(-1)};
    SEPTUM_TRY(cx->launch(cx, state->pick, 1, 1, pick, 4));
    SEPTUM_TRY(cx->launch(cx, state->stretch, capacity, 0, stretch, 2));
    SEPTUM_TRY(cx->read(cx, count, &found, sizeof found));
    SEPTUM_TRY(cx->check_fit(cx, "picked", found));
    SEPTUM_TRY(cx->view(cx, room, SEPTUM_F32, 4, 0, found, &used));
    SEPTUM_TRY(cx->scratch(cx, "copy", SEPTUM_F32, 4, found, &copy));
    SEPTUM_TRY(cx->copy(cx, used, copy));
    cx->release(cx, room);
    return cx->output(cx, state->doubled, copy);
}

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const char *const parameters[] = {"least", NULL};
    static const SeptumSource source = {sizeof source, "frozen.c", text};
    static const SeptumStage stage = {sizeof stage, "above", "Lists", parameters, "`least` is missing", prepare, run, free};
    static const SeptumSource *const sources[] = {&source, NULL};
    static const SeptumStage *const stages[] = {&stage, NULL};
    static const SeptumPlugin plugin = {1, sizeof plugin, "frozen", sources, stages};
    return host_version >= 1 ? &plugin : NULL;
}
