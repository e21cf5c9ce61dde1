// How many instructions of threads a dry run follows in a second, with all of its checks. Those of skipped iterations
// do not count. It takes the launches of the tests' correct kernels, or those that are named.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "dryrun/dry_run.h"
#include "dryrun/snapshot.h"
#include "model/text.h"
#include "support/command.h"
#include "support/dry_run_cases.h"

using namespace launchcheck;

namespace {

Dim3 size_in(const std::string& typed) {
    Dim3 size;
    std::sscanf(typed.c_str(), "%u,%u,%u", &size.x, &size.y, &size.z);
    return size;
}

ptx::Scene scene_of(const ptx::Program& program, const testing::DryRunCase& each) {
    std::string arguments;
    std::vector<Extent> buffers;
    for (const auto item : split(each.arguments, ',')) {
        std::uint64_t value = std::stoul(std::string{item.substr(item.find(':') + 1)});
        const std::size_t size = item.starts_with("buffer:") ? 8 : 4;
        if (size == 8) value = buffers.emplace_back(Extent{(buffers.size() + 1) << 40, value}).base;
        arguments.resize(round_up(arguments.size(), size) + size);
        std::memcpy(&arguments[arguments.size() - size], &value, size);
    }
    const auto find = [buffers](std::uint64_t address) {
        const auto found = std::ranges::find_if(buffers, [&](Extent buffer) { return buffer.holds(address); });
        return found == buffers.end() ? std::nullopt : std::optional{*found};
    };
    return {program, {size_in(each.grid), size_in(each.block), std::stoul(each.shared)}, arguments, {}, find};
}

}  // namespace

int main(int argc, char** argv) {
    const auto bytes = testing::read_file(testing::image("correct.fatbin"));
    ImageCode image{Bytes{bytes}};
    double all_instructions = 0;
    double all_nanoseconds = 0;
    for (const auto& each : testing::correct_cases) {
        if (argc > 1 && std::find(argv + 1, argv + argc, each.kernel) == argv + argc) continue;
        const auto code = image.code(each.kernel, {9, 0});
        const auto scene = scene_of(*code.program, each);
        double least = 1e18;
        double instructions = 0;
        const auto steps = ptx::dry_run(scene, usual_steps).steps;
        for (int round = 0; round < 21; ++round) {
            const auto start = std::chrono::steady_clock::now();
            instructions = static_cast<double>(ptx::dry_run(scene, usual_steps).thread_instructions);
            least = std::min(
                least, std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start}.count());
        }
        std::printf("%-24s %7lu steps %9.0f instructions %8.1f us %6.2f ns each\n", each.kernel.c_str(), steps,
                    instructions, least / 1e3, least / instructions);
        all_instructions += instructions;
        all_nanoseconds += least;
    }
    std::printf("%.0f million thread instructions a second, %.2f ns each\n", all_instructions / all_nanoseconds * 1e3,
                all_nanoseconds / all_instructions);
}
