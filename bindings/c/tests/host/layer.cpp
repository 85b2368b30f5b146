// The C++ layer on the CPU device. The argument is scale.toml.
#include <algorithm>
#include <cstring>

#include "check.hpp"

template <class Function>
static bool throws(const char *words, Function function) {
    try {
        function();
    } catch (const septum::Error &error) {
        return error.status() != SEPTUM_OK && std::strstr(error.what(), words);
    }
    return false;
}

static void futures_give_results_or_throw(const septum::Engine &engine) {
    septum::Event event = make_event();
    std::future<septum::Result> plain = engine.submit(event);
    std::future<septum::Result> shifted = engine.submit(event.parameter("offset", 0.25));
    std::future<septum::Result> wrong = engine.submit(event.parameter("offset", "a lot"));

    CHECK(charges_of(plain.get()) == CHARGES);
    CHECK(charges_of(shifted.get()) == (std::vector<float>{10.25, 4.25, 30.25}));
    CHECK(throws("a lot", [&] { wrong.get(); }));
    CHECK(throws("`input`", [&] { static_cast<void>(engine.submit(septum::Event())); }));
}

static void a_float_parameter_keeps_its_exact_value(const septum::Engine &engine) {
    // The sum is 0 only if the offset is the very number that the column has.
    const std::vector<int> channels = {1};
    const std::vector<float> adc = {0.1f};
    const auto gains =
        septum::Conditions().column("channel", channels).column("gain", std::vector<float>{1});
    septum::Event event;
    event.column("input", "channel", channels).column("input", "adc", adc);
    event.conditions("gains", gains).parameter("offset", -0.1f);
    CHECK(charges_of(engine.run(event)) == std::vector<float>{0});
}

template <class Values, class = void>
constexpr bool is_a_column = false;
template <class Values>
constexpr bool is_a_column<
    Values, std::void_t<decltype(septum::Event().column("", "", std::declval<Values>()))>> = true;

static_assert(is_a_column<std::array<float, 3> &> && is_a_column<septum::Span<float>>);
static_assert(!is_a_column<std::array<float, 3>> && !is_a_column<std::vector<float>>);

static void device_columns_go_in_and_out(const septum::Engine &engine) {
    auto channels = std::make_unique<std::vector<int>>(CHANNELS);
    septum::Event event = make_event();
    event.column("input", "channel", septum::DeviceSpan<int>(channels->data(), 3));
    event.column("input", "adc", septum::DeviceSpan<float>(ADC.data(), 3));
    const septum::Result result = engine.run(event.outputs_on_device());
    channels.reset();

    const auto charges = result.device_column<float>("digis", "charge");
    CHECK(charges.size == 3 && std::equal(CHARGES.begin(), CHARGES.end(), charges.data()));
    CHECK(charges_of(result) == CHARGES);
    const auto carried = result.device_column<int>("digis", "channel");
    CHECK(std::equal(CHANNELS.begin(), CHANNELS.end(), carried.data()));
    CHECK(throws("no native streams", [&] { engine.stream(); }));
}

static void a_callback_may_run_an_event_and_free_its_engine(const char *workflow) {
    auto engine = std::make_shared<septum::Engine>(workflow);
    std::promise<void> is_last_owner;
    std::promise<std::vector<float>> charges;
    engine->submit(make_event(), [&, engine](std::future<septum::Result>) mutable {
        is_last_owner.get_future().wait();
        const septum::Result result = engine->run(make_event());
        engine.reset();
        charges.set_value(charges_of(result));
    });
    engine.reset();
    is_last_owner.set_value();
    CHECK(charges.get_future().get() == CHARGES);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    a_callback_may_run_an_event_and_free_its_engine(argv[1]);

    const septum::Engine engine(argv[1], "threads = 2");
    CHECK(charges_of(engine.run(make_event())) == CHARGES);
    CHECK(throws("`clue`", [] { septum::Engine("cleu"); }));
    futures_give_results_or_throw(engine);
    a_float_parameter_keeps_its_exact_value(engine);
    device_columns_go_in_and_out(engine);
}
