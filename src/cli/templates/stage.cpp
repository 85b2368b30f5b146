// A stage is host code that launches kernels: the place for loops, scratch memory and several
// launches. No exception may leave it.
#include <charconv>
#include <new>
#include <string_view>

#include "septum_plugin.h"

namespace {

// Adds the column `energy`, and makes the table `spectrum` of the energies in ascending order.
struct Energies {
    // The numbers that septum gave the stage's columns and its kernel.
    uint32_t adc;
    uint32_t energy;
    uint32_t spectrum;
    uint32_t calibrate;

    SeptumStatus prepare(const SeptumSetup *setup) {
        const char *given = setup->parameter(setup, "gain");
        const std::string_view text = given ? given : "";
        const char *end = text.data() + text.size();
        float gain = 0.0f;
        const std::from_chars_result parsed = std::from_chars(text.data(), end, gain);
        if (parsed.ec != std::errc() || parsed.ptr != end) {
            return setup->fail(setup, SEPTUM_BAD_PARAMETER, "`gain` must be a number");
        }
        const SeptumConstant constants[] = {{"gain", septum_f32(gain)}};

        SEPTUM_TRY(setup->input(setup, "adc", SEPTUM_F32, &adc));
        SEPTUM_TRY(setup->output(setup, "", "energy", SEPTUM_F32, &energy));
        SEPTUM_TRY(setup->output(setup, "spectrum", "energy", SEPTUM_F32, &spectrum));
        SEPTUM_TRY(setup->kernel(setup, "@NAME@.calibrate", constants, 1, &calibrate));
        return setup->primitive(setup, SEPTUM_SORT, SEPTUM_F32);
    }

    SeptumStatus run(const SeptumRun *cx) const {
        SeptumArray counts;
        SEPTUM_TRY(cx->column(cx, adc, &counts.span, &counts.length));
        SeptumArray energies = {.span = 0, .length = counts.length};
        SEPTUM_TRY(cx->scratch(cx, "energy", SEPTUM_F32, sizeof(float), cx->rows, &energies.span));

        const SeptumArgument arguments[] = {septum_array(counts), septum_array(energies)};
        SEPTUM_TRY(cx->launch(cx, calibrate, cx->rows, /* in_blocks */ 0, arguments, 2));
        SEPTUM_TRY(cx->output_column(cx, energy, energies.span, energies.length));

        SeptumArray sorted;
        SeptumArray rows;
        SEPTUM_TRY(cx->sort(cx, energies, &sorted, &rows));
        return cx->output_column(cx, spectrum, sorted.span, sorted.length);
    }
};

SeptumStatus prepare(const void *, const SeptumSetup *setup, void **state) noexcept {
    // An earlier septum has a shorter table.
    if (setup->size < sizeof(SeptumSetup)) {
        return setup->fail(setup, SEPTUM_FAILED, "the plugin needs a later septum");
    }
    Energies stage = {};
    SEPTUM_TRY(stage.prepare(setup));
    *state = new (std::nothrow) Energies(stage);
    return *state ? SEPTUM_OK : setup->fail(setup, SEPTUM_FAILED, "out of memory");
}

SeptumStatus run(const void *state, const SeptumRun *cx) noexcept {
    return static_cast<const Energies *>(state)->run(cx);
}

void destroy(void *state) noexcept { delete static_cast<Energies *>(state); }

const char source_text[] =
#include "source.inc"
    ;
const SeptumSource source = {.size = sizeof source, .name = "@NAME@.c", .text = source_text};

const char workflow_text[] =
#include "workflow.inc"
    ;
const SeptumWorkflow workflow = {.size = sizeof workflow, .name = "@NAME@", .text = workflow_text};

const char *const parameters[] = {"gain", nullptr};
const SeptumStage stage = {
    .size = sizeof stage,
    .name = "energies",
    .about = "Adds `energy`, and the table `spectrum`",
    .parameters = parameters,
    .prepare = prepare,
    .run = run,
    .destroy = destroy,
};

}  // namespace

const SeptumPlugin *septum_plugin(uint32_t) {
    static const SeptumSource *const sources[] = {&source, nullptr};
    static const SeptumStage *const stages[] = {&stage, nullptr};
    static const SeptumWorkflow *const workflows[] = {&workflow, nullptr};
    static const SeptumPlugin plugin = {
        .version = SEPTUM_PLUGIN_VERSION,
        .size = sizeof plugin,
        .name = "@NAME@",
        .sources = sources,
        .stages = stages,
        .plugin_version = PLUGIN_VERSION,
        .workflows = workflows,
    };
    return &plugin;
}
