/* A stage that needs a finite position, guesses its column, and copies an unsigned key. */
#include <stdlib.h>
#include <string.h>

#include "septum_plugin.h"

#define MAX_RIVALS 8

typedef struct {
    uint32_t position, key, copy;
    SeptumType key_type;
} State;

static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **out) {
    (void)data;
    const char *chosen = "x", *rivals[MAX_RIVALS], *name;
    size_t count = 0;
    for (size_t i = 0; (name = setup->column_name(setup, i)) && count < MAX_RIVALS; i++) {
        if (name[0] == 'x') rivals[count++] = name;
    }
    SEPTUM_TRY(setup->guess(setup, "position", &chosen, 1, rivals, count));

    State state;
    SeptumType own;
    int is_unsigned = setup->column(setup, "id", &own) == 2 && own == SEPTUM_U64;
    state.key_type = is_unsigned ? SEPTUM_U64 : SEPTUM_I64;
    SEPTUM_TRY(setup->finite_input(setup, chosen, SEPTUM_F32, &state.position));
    SEPTUM_TRY(setup->key(setup, "id", &state.key));
    SEPTUM_TRY(setup->output(setup, "", "copy", state.key_type, &state.copy));
    if (!(*out = malloc(sizeof state))) return setup->fail(setup, SEPTUM_FAILED, "no memory");
    memcpy(*out, &state, sizeof state);
    return SEPTUM_OK;
}

static SeptumStatus run(const void *opaque, const SeptumRun *cx) {
    const State *state = opaque;
    SeptumSpan keys, copy;
    size_t rows;
    SEPTUM_TRY(cx->input(cx, state->key, &keys, &rows));
    SEPTUM_TRY(cx->scratch(cx, "copy", state->key_type, 8, rows, &copy));
    SEPTUM_TRY(cx->copy(cx, keys, copy));
    return cx->output(cx, state->copy, copy);
}

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const char *const parameters[] = {NULL};
    static const SeptumStage stage = {
        sizeof stage, "copy", "Copies `id`", parameters, NULL, prepare, run, free,
    };
    static const SeptumSource *const sources[] = {NULL};
    static const SeptumStage *const stages[] = {&stage, NULL};
    static const SeptumPlugin plugin = {1, sizeof plugin, "needs", sources, stages};
    return host_version >= 1 ? &plugin : NULL;
}
