// What the tests in C++ share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <septum_host.hpp>
#include <vector>

#define CHECK(condition)                                                   \
    do {                                                                   \
        if (!(condition)) {                                                \
            std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition);   \
            std::exit(1);                                                  \
        }                                                                  \
    } while (0)

inline const std::vector<int> CHANNELS = {9, 7, 9};
inline const std::vector<float> ADC = {1, 2, 3};
inline const std::vector<float> CHARGES = {10, 4, 30};

// An event for scale.toml, which gives CHARGES.
inline septum::Event make_event() {
    septum::Conditions gains;
    gains.column("channel", std::vector{7, 9}).column("gain", std::vector{2.0, 10.0});
    septum::Event event;
    event.column("input", "channel", CHANNELS).column("input", "adc", ADC).conditions("gains", gains);
    return event;
}

inline std::vector<float> charges_of(const septum::Result &result) {
    const septum::Span<float> charges = result.column<float>("digis", "charge");
    return {charges.begin(), charges.end()};
}
