// An event's raw data, as a framework's source would hold it.
#pragma once

#include <cstdint>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

struct Digis {
    std::vector<std::uint32_t> run;
    std::vector<std::uint32_t> module;
    std::vector<std::uint32_t> row;
    std::vector<std::uint32_t> column;
    std::vector<std::uint16_t> adc;
};

// Reads a file that `septum generate` has written.
inline Digis read_digis(const std::string &path) {
    std::ifstream file(path);
    std::string line;
    if (!std::getline(file, line) || line != "run,module,row,column,adc") {
        throw std::runtime_error(path + " does not start with run,module,row,column,adc");
    }

    Digis digis;
    while (std::getline(file, line)) {
        std::istringstream fields(line);
        char comma = 0;
        fields >> digis.run.emplace_back() >> comma;
        fields >> digis.module.emplace_back() >> comma;
        fields >> digis.row.emplace_back() >> comma;
        fields >> digis.column.emplace_back() >> comma;
        fields >> digis.adc.emplace_back();
        if (!fields) throw std::runtime_error(path + " has a line that is no digi: " + line);
    }
    if (digis.run.empty()) throw std::runtime_error(path + " has no digis");
    return digis;
}
