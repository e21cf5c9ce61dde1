// launch_cost [ROUNDS]: what launchcheck adds to a good launch, on the fake driver and on the GPU if there is one.

#include <sched.h>

#include <cstdio>
#include <cstdlib>

#include "support/command.h"
#include "timing.h"

using namespace launchcheck::testing;

namespace {

struct Setup {
    std::string name;
    Words prefix;
    std::vector<double> ratios;
};

std::string output_of(const Words& command, const Words& environment = {}) {
    const auto outcome = execute(command, environment);
    // A door that stayed shut would flatter the figures.
    if (outcome.status == 0 && !contains(outcome.err, "blind spot")) return outcome.out;
    std::fprintf(stderr, "%s failed:\n%s%s", command.back().c_str(), outcome.out.c_str(), outcome.err.c_str());
    std::exit(1);
}

// A process's speed varies by more than we add to it, so the set-ups take turns, and each is held against the bare run
// of its own round.
void compare_processes(const std::string& loop, int rounds) {
    std::vector<Setup> setups{{"bare again", {}}, {"launchcheck run", {tool, "run"}}};
    if (contains(loop, "_static_13")) {
        setups.push_back({"launchcheck run --cupti on", {tool, "run", "--cupti", "on"}});
        setups.push_back({"CUDA_LAUNCH_BLOCKING=1", {"env", "CUDA_LAUNCH_BLOCKING=1"}});
        if (execute({"compute-sanitizer", "--version"}).status == 0) {
            setups.push_back({"compute-sanitizer", {"compute-sanitizer", "--quiet"}});
        }
    }
    std::vector<double> bare;
    for (int round = 0; round < rounds; ++round) {
        bare.push_back(std::stod(output_of({loop})));
        for (auto& setup : setups)
            setup.ratios.push_back(std::stod(output_of(setup.prefix + Words{loop})) / bare.back());
    }
    std::printf("%s, bare %.0f ns\n", loop.substr(loop.rfind('/') + 1).c_str(), median(bare));
    for (const auto& [name, prefix, ratios] : setups) {
        std::printf("  %-28s %6.3f times (quartiles %.3f and %.3f)\n", name.c_str(), median(ratios),
                    percentile(ratios, 25), percentile(ratios, 75));
    }
    std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
    // On one core a launch's cost does not depend on where the scheduler puts the process.
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);

    const Words driver_loop{tool, "run", TEST_FILES "/driver_loop"};
    std::printf("fake driver\n%s", output_of(driver_loop, {on_fake_driver}).c_str());
    if (!has_gpu()) return std::puts("There is no GPU to measure.") < 0;
    std::printf("GPU, driver API\n%s", output_of(driver_loop).c_str());
    for (const auto& loop : built_on_runtimes("loop_"))
        compare_processes(loop, argc > 1 ? std::max(1, std::atoi(argv[1])) : 9);
}
