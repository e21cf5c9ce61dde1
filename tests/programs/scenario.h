#pragma once

#include <cstdio>
#include <initializer_list>
#include <string_view>
#include <utility>

// Runs the scenario that the first argument names. A comment "@name" marks the line that a finding should point to.
inline int run_scenario(int argc, char** argv,
                        std::initializer_list<std::pair<std::string_view, void (*)()>> scenarios) {
    for (const auto& scenario : scenarios) {
        if (argc < 2 || scenario.first != argv[1]) continue;
        scenario.second();
        return 0;
    }
    std::fputs("no such scenario\n", stderr);
    return 64;
}

// Prints what a call returned, so that a test can compare runs with and without launchcheck.
inline void show(int result) {
    std::printf("%d\n", result);
    std::fflush(stdout);
}
