/* A replayable stage with no kernel of its own, which uses each primitive. Macros make it go wrong. */
#include <stdlib.h>

#include "septum_plugin.h"

#ifndef SORTED_TYPE
#define SORTED_TYPE SEPTUM_U32
#endif

/* septum numbers a stage's inputs, and its outputs, in the order of asking. */
enum { LAYER, ENERGY, KEEP, CELL };
enum { BEFORE, FIRST_ROW, KEPT_ROW, TOTAL, GREATEST };

static SeptumStatus prepare(const void *data, const SeptumSetup *setup, void **state) {
    uint32_t number;
    setup->replayable(setup);
    SEPTUM_TRY(setup->input(setup, "layer", SEPTUM_U32, &number));
    SEPTUM_TRY(setup->input(setup, "energy", SEPTUM_F32, &number));
    SEPTUM_TRY(setup->input(setup, "keep", SEPTUM_U8, &number));
    SEPTUM_TRY(setup->key(setup, "cell", &number));
    SEPTUM_TRY(setup->output(setup, "", "before", SEPTUM_F32, &number));
    SEPTUM_TRY(setup->output(setup, "", "first_row", SEPTUM_U32, &number));
    SEPTUM_TRY(setup->output(setup, "kept", "row", SEPTUM_U32, &number));
    SEPTUM_TRY(setup->output(setup, "layers", "total", SEPTUM_F32, &number));
    SEPTUM_TRY(setup->output(setup, "all", "greatest", SEPTUM_F32, &number));
#ifdef KERNEL_OF_SEPTUM
    SEPTUM_TRY(setup->kernel(setup, KERNEL_OF_SEPTUM, NULL, 0, &number));
#endif
    SEPTUM_TRY(setup->primitive(setup, SEPTUM_SCAN, SEPTUM_F32));
    SEPTUM_TRY(setup->primitive(setup, SEPTUM_SORT, SORTED_TYPE));
    SEPTUM_TRY(setup->primitive(setup, SEPTUM_COMPACT, 0));
    SEPTUM_TRY(setup->primitive(setup, SEPTUM_GATHER, SEPTUM_F32));
    SEPTUM_TRY(setup->primitive(setup, SEPTUM_GROUP, 0));
    return setup->primitive(setup, SEPTUM_REDUCE, SEPTUM_F32);
}

static SeptumStatus put(const SeptumRun *cx, uint32_t output, SeptumArray array) {
    return cx->output_column(cx, output, array.span, array.length);
}

static SeptumStatus run(const void *state, const SeptumRun *cx) {
    SeptumArray columns[4];
    for (uint32_t input = 0; input < 4; input++) {
        SEPTUM_TRY(cx->column(cx, input, &columns[input].span, &columns[input].length));
    }

    SeptumArray before = {.length = cx->length};
    SEPTUM_TRY(cx->scratch(cx, "before", SEPTUM_F32, 0, cx->rows, &before.span));
    SEPTUM_TRY(cx->copy(cx, columns[ENERGY].span, before.span));
    SEPTUM_TRY(cx->scan(cx, before));
    SEPTUM_TRY(put(cx, BEFORE, before));

    SeptumArray result;
    SEPTUM_TRY(cx->group(cx, &columns[CELL], 1, &result));
    SEPTUM_TRY(put(cx, FIRST_ROW, result));
    SEPTUM_TRY(cx->compact(cx, columns[KEEP], &result));
    SEPTUM_TRY(put(cx, KEPT_ROW, result));
    SEPTUM_TRY(cx->reduce(cx, SEPTUM_MAX, columns[ENERGY], NULL, &result));
    SEPTUM_TRY(put(cx, GREATEST, result));

    SeptumArray layers, rows, energies, offsets;
    SEPTUM_TRY(cx->sort(cx, columns[LAYER], &layers, &rows));
    SEPTUM_TRY(cx->gather(cx, columns[ENERGY], rows, &energies));
    SEPTUM_TRY(cx->run_offsets(cx, layers, &offsets));
    SEPTUM_TRY(cx->reduce(cx, SEPTUM_SUM, energies, &offsets, &result));
    return put(cx, TOTAL, result);
}

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const SeptumStage stage = {.size = sizeof stage, .name = "all", .prepare = prepare, .run = run};
    static const SeptumStage *const stages[] = {&stage, NULL};
    static const SeptumWorkflow workflow = {
        .size = sizeof workflow,
        .name = "blocks",
        .text = "steps = [{ stage = 'blocks.all' }]\n"
                "outputs = { rows.table = 'input', rows.columns = ['before', 'first_row'], "
                "kept = {}, layers = {}, all = {} }",
    };
    static const SeptumWorkflow *const workflows[] = {&workflow, NULL};
    static const SeptumPlugin plugin = {
        .version = SEPTUM_PLUGIN_VERSION,
        .size = sizeof plugin,
        .name = "blocks",
        .stages = stages,
        .workflows = workflows,
    };
    return &plugin;
}
