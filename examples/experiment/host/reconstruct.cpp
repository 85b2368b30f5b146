// Runs the experiment's chain from a oneTBB flow graph, as a framework would.
//
//   reconstruct WORKFLOW GAINS PASSES DIGIS.csv...
//
// GAINS is a folder with a file RUN.csv for each run. The events are run PASSES times, and those of the
// first pass are printed. SEPTUM_CONFIG or SEPTUM_BACKEND chooses the device.

#include <oneapi/tbb/flow_graph.h>

#include <chrono>
#include <cstdio>
#include <future>
#include <numeric>
#include <optional>
#include <septum_host.hpp>
#include <string>
#include <vector>

#include "digis.hpp"

namespace flow = oneapi::tbb::flow;

// More than the engine works on at once, so that its queue never runs dry.
constexpr std::size_t EVENTS_IN_FLIGHT = 32;

// Stands in for a conditions database, which has other constants for each run.
class GainsByRun {
public:
    explicit GainsByRun(std::string folder) : folder_(std::move(folder)) {}

    // The constants of the last run are let go here. Its events may still be in flight, and keep them.
    const septum::Conditions &of(std::uint32_t run) {
        if (!current_ || run != run_) {
            current_.emplace(folder_ + "/" + std::to_string(run) + ".csv");
            run_ = run;
        }
        return *current_;
    }

private:
    std::string folder_;
    std::optional<septum::Conditions> current_;
    std::uint32_t run_ = 0;
};

struct Reconstructed {
    std::size_t number = 0;
    // Its `get` throws if the run has failed.
    std::shared_future<septum::Result> result;
};

septum::Event make_event(const Digis &digis, const septum::Conditions &gains) {
    septum::Event event;
    event.column("input", "run", digis.run);
    event.column("input", "module", digis.module);
    event.column("input", "row", digis.row);
    event.column("input", "column", digis.column);
    event.column("input", "adc", digis.adc);
    event.conditions("gains", gains);
    return event;
}

void print_event(std::uint32_t run, const septum::Result &result) {
    const auto charges = result.column<std::int64_t>("hits", "charge");
    const auto momenta = result.column<float>("tracks", "pt");
    std::printf("run %u: %zu hits of %.0f electrons, %zu tracks of %.6f GeV, %zu vertices\n", run,
                charges.size(), std::accumulate(charges.begin(), charges.end(), 0.0), momenta.size(),
                std::accumulate(momenta.begin(), momenta.end(), 0.0), result.rows("vertices"));
}

// Runs `count` events, going round `events` as often as that takes.
void reconstruct(const std::string &workflow, GainsByRun &gains, const std::vector<Digis> &events,
                 std::size_t count) {
    flow::graph graph;
    const septum::Engine engine(workflow);

    std::size_t next = 0;
    flow::input_node<std::size_t> source(graph, [&](oneapi::tbb::flow_control &control) {
        if (next == count) control.stop();
        return next++;
    });
    flow::limiter_node<std::size_t> limiter(graph, EVENTS_IN_FLIGHT);

    // No thread of oneTBB waits for the device: the callback hands the result back to the graph.
    using Offload = flow::async_node<std::size_t, Reconstructed>;
    Offload offload(graph, flow::serial, [&](std::size_t number, Offload::gateway_type &gateway) {
        const Digis &digis = events[number % events.size()];
        const septum::Event event = make_event(digis, gains.of(digis.run.front()));
        gateway.reserve_wait();
        try {
            engine.submit(event, [number, &gateway](std::future<septum::Result> result) {
                gateway.try_put({number, result.share()});
                gateway.release_wait();
            });
        } catch (...) {
            gateway.release_wait();
            throw;
        }
    });

    flow::sequencer_node<Reconstructed> in_order(graph, [](const Reconstructed &event) {
        return event.number;
    });
    flow::function_node<Reconstructed> output(graph, flow::serial, [&](const Reconstructed &event) {
        const septum::Result &result = event.result.get();
        if (event.number < events.size()) print_event(events[event.number].run.front(), result);
        return flow::continue_msg();
    });

    flow::make_edge(source, limiter);
    flow::make_edge(limiter, offload);
    flow::make_edge(offload, in_order);
    flow::make_edge(in_order, output);
    flow::make_edge(output, limiter.decrementer());

    const auto start = std::chrono::steady_clock::now();
    source.activate();
    graph.wait_for_all();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    std::fprintf(stderr, "%.0f events a second on %s\n", count / took.count(), engine.backend().c_str());
}

int main(int argc, char **argv) {
    if (argc < 5) {
        std::fprintf(stderr, "usage: %s WORKFLOW GAINS PASSES DIGIS.csv...\n", argv[0]);
        return 2;
    }
    try {
        GainsByRun gains(argv[2]);
        const std::size_t passes = std::stoul(argv[3]);
        std::vector<Digis> events;
        for (int index = 4; index < argc; index++) events.push_back(read_digis(argv[index]));
        reconstruct(argv[1], gains, events, passes * events.size());
    } catch (const std::exception &error) {
        std::fprintf(stderr, "error: %s\n", error.what());
        return 1;
    }
}
