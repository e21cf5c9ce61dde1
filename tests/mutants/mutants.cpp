// mutants FIRST_SEED COUNT FILE...: puts mutants of the kernels in these PTX files and fatbins through the parser, the
// dry run and the instrumenter. It is built with the address and undefined-behaviour sanitizers. A
// crash, a hang or any exception but an InputError fails it, and prints the seed and the mutant.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "binary/image.h"
#include "devices/built_in.h"
#include "dryrun/snapshot.h"
#include "instrument/bounds.h"
#include "instrument/instrument.h"
#include "limits/rule.h"
#include "model/input.h"
#include "mutants/mutator.h"
#include "ptx/data_use.h"
#include "ptx/module.h"
#include "ptx/parser.h"

extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
    return "abort_on_error=1:quarantine_size_mb=16:malloc_context_size=0";
}
extern "C" [[gnu::visibility("default")]] const char* __ubsan_default_options() {
    return "abort_on_error=1:print_stacktrace=1";
}

namespace launchcheck::testing {
namespace {

std::string last_words;

void die(int signal) {
    std::printf("%s%s\n", signal == SIGALRM ? "It hangs: " : "It crashes: ", last_words.c_str());
    std::fflush(stdout);
    _exit(1);
}

struct Original {
    std::shared_ptr<ptx::Outline> outline;
    std::string symbol;
    std::vector<std::string> functions;  // The kernel, and those that it calls.
};

void add_kernels(const std::string& path, std::vector<Original>& kernels, Mutator& mutator) {
    const auto file = read_whole_file(path, largest_code_read);
    const auto module = modules_of(Bytes{file}).at(0);
    const Unpacked unpacked{*std::ranges::find_if(module, [](const Code& each) { return each.target.is_ptx(); })};
    const auto code = std::make_shared<const std::string>(unpacked.bytes().view());
    const auto outline = std::make_shared<ptx::Outline>(ptx::outline_of(*code));
    outline->owner = code;
    for (const auto& [name, function] : outline->functions) mutator.learn(function);
    for (const auto name : outline->kernels) {
        const std::string symbol{name};
        const auto functions = ptx::list_kernel(*outline, symbol)->functions;
        kernels.push_back({outline, symbol, {functions.begin(), functions.end()}});
    }
}

// Every eight bytes of the arguments may be a pointer, to a buffer that has a neighbour.
Snapshot random_launch(const ptx::Program& program, std::mt19937_64& random) {
    const auto any_of = [&](std::initializer_list<std::uint32_t> values) {
        return values.begin()[random() % values.size()];
    };
    static const auto device = built_in_device({9, 0}).value();
    Snapshot snapshot{
        .launch = {{any_of({1, 2, 4, 1000})}, {any_of({1, 33, 64, 256}), any_of({1, 1, 2})}, any_of({0, 28, 1024})},
        .device = device,
        .most_steps = any_of({2000, 20000})};
    if (snapshot.launch.grid.x > 1 && random() % 4 == 0) snapshot.launch.set_cluster({2});
    const bool are_tensors = random() % 2 == 0;
    auto& bytes = snapshot.arguments;
    bytes.resize(std::min<std::uint64_t>(parameter_bytes(program.parameters), 4096));
    for (const auto [offset, size] : program.parameters) {
        for (std::uint64_t at = offset; at < std::min<std::uint64_t>(offset + size, bytes.size()); at += 8) {
            std::uint64_t value = any_of({0, 1, 100, 1000, INT32_MAX, UINT32_MAX});
            if (size >= 8 && random() % 8 != 0) {
                value = (at + 1) << 32;
                const std::uint64_t length = any_of({12, 102, 4000, 1 << 20});
                snapshot.buffers.push_back({value, length, are_tensors});
                snapshot.buffers.push_back({value + round_up(length, 512), 4096, are_tensors});
            }
            std::memcpy(&bytes[at], &value, std::min<std::uint64_t>({8, offset + size - at, bytes.size() - at}));
        }
    }
    return snapshot;
}

// Small numbers, a few that are not, and a few pointers.
void add_random_data(Snapshot& snapshot, std::mt19937_64& random) {
    for (const auto buffer : snapshot.buffers) {
        if (random() % 4 == 0) continue;
        std::vector<std::uint64_t> words(512);
        for (auto& word : words) {
            const auto kind = random() % 64;
            word = kind == 0 ? random() : kind == 1 ? buffer.base : random() % 40 << 32 * (kind % 2) | random() % 40;
        }
        const auto* bytes = reinterpret_cast<const char*>(words.data());
        snapshot.data.push_back(
            {"", buffer.base, {bytes, std::min<std::size_t>(buffer.size, 4096)}, random() % 4 == 0});
    }
}

struct Counts {
    std::uint64_t parsed = 0;
    std::uint64_t with_findings = 0;
    std::uint64_t instrumented = 0;
};

void check(const Original& kernel, std::mt19937_64& random, Counts& counts) {
    const auto code = std::make_shared<KernelCode>(KernelCode{ptx::parse_kernel(*kernel.outline, kernel.symbol)});
    ++counts.parsed;
    code->outline = kernel.outline;
    code->axis_use = code->program->axis_use;
    flow_traits(*code->program);
    auto snapshot = random_launch(*code->program, random);
    snapshot.code = code;
    snapshot.kernel = {.symbol = kernel.symbol};
    if (!ptx::data_use_of(*code->program, *kernel.outline, kernel.symbol, Language::cuda).sources.empty())
        add_random_data(snapshot, random);
    const auto outcome = dry_run(snapshot);
    counts.with_findings += outcome.findings.empty() ? 0 : 1;
    if (const auto& undone = outcome.footprint.undone) explain_undone(snapshot, *undone);
    if (!snapshot.buffers.empty() && random() % 4 == 0) find_unwritten_read(snapshot, {{snapshot.buffers.front()}});
    const auto plan = ptx::instrument(*code, kernel.symbol).plan;
    ++counts.instrumented;
    ptx::table_for(plan, std::vector<std::uint64_t>(plan.origins.size(), 1 << 30), [](std::uint64_t address) {
        return Extent{address, 100};
    });
}

int run(std::uint64_t first_seed, std::uint64_t count, const std::vector<std::string>& paths) {
    constexpr unsigned seconds_for_one = 20;
    std::vector<Original> kernels;
    Mutator mutator;
    for (const auto& path : paths) add_kernels(path, kernels, mutator);
    std::signal(SIGABRT, die);
    std::signal(SIGALRM, die);
    Counts counts;
    for (auto seed = first_seed; seed < first_seed + count; ++seed) {
        std::mt19937_64 random{seed};
        const auto& kernel = kernels[random() % kernels.size()];
        auto& function =
            kernel.outline->functions.at(kernel.functions[random() % 2 == 0 ? 0 : random() % kernel.functions.size()]);
        const auto mutant = mutator.mutant_of(function, random);
        const auto original = std::exchange(function, mutant);
        last_words = format("seed {}, in the kernel {}:\n{}", seed, kernel.symbol, mutant);
        alarm(seconds_for_one);
        try {
            check(kernel, random, counts);
        } catch (const InputError&) {  // A refusal is a right answer.
        }
        function = original;
    }
    std::puts(format("{} mutants of {} kernels: {} were dry-run, {} had a finding, and {} got an instrumented kernel",
                     count, kernels.size(), counts.parsed, counts.with_findings, counts.instrumented)
                  .c_str());
    // Mutants that the parser refuses would show nothing of the rest.
    return count < 100 || (counts.instrumented > count / 2 && counts.with_findings > count / 10) ? 0 : 1;
}

}  // namespace
}  // namespace launchcheck::testing

int main(int count, char** words) {
    return count < 4
               ? 2
               : launchcheck::testing::run(std::stoull(words[1]), std::stoull(words[2]), {words + 3, words + count});
}
