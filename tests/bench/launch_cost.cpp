// launch_cost [ROUNDS [gpu_checks]]: what launchcheck adds to a good launch, on the fake driver and on the GPU if there
// is one. With "gpu_checks", only what --gpu-checks adds.

#include <sched.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <deque>

#include "support/command.h"
#include "timing.h"

using namespace launchcheck::testing;

namespace {

struct Setup {
    std::string name;
    Words prefix;
    std::vector<double> ratios;
};

// A layer that stayed shut would flatter the figures.
void require_success(const Outcome& outcome) {
    if (outcome.status == 0 && !contains(outcome.err, "blind spot")) return;
    std::fprintf(stderr, "a loop failed:\n%s%s", outcome.out.c_str(), outcome.err.c_str());
    std::exit(1);
}

std::string output_of(const Words& command, const Words& environment = {}) {
    const auto outcome = execute(command, environment);
    require_success(outcome);
    return outcome.out;
}

// A loop that waits for its turn.
class Runner {
public:
    explicit Runner(const Words& command) {
        std::string line;
        for (const auto& word : command) line.append("'").append(word).append("' ");
        const auto turns = scratch_path();
        mkfifo(turns.c_str(), S_IRUSR | S_IWUSR);
        times_ = popen((line + "< " + turns + " 2> " + errors_).c_str(), "re");
        turns_ = std::fopen(turns.c_str(), "we");
        take_turn();
    }
    Runner(const Runner&) = delete;
    Runner& operator=(const Runner&) = delete;
    ~Runner() {
        std::fclose(turns_);
        require_success({pclose(times_), "", read_file(errors_)});
    }

    double take_turn() {
        double time = 0;
        std::fputc('t', turns_);
        std::fflush(turns_);
        if (std::fscanf(times_, "%lf", &time) != 1) require_success({1, "", read_file(errors_)});
        return time;
    }

private:
    std::string errors_ = scratch_path();
    std::FILE* times_;
    std::FILE* turns_;
};

std::vector<Setup> setups_for(const std::string& loop) {
    std::vector<Setup> setups{{"bare again", {}}, {"launchcheck run", {tool, "run"}}};
    if (contains(loop, "_static_13")) {
        setups.push_back({"launchcheck run --faults mark", {tool, "run", "--faults", "mark"}});
        setups.push_back({"launchcheck run --faults dump", {tool, "run", "--faults", "dump"}});
        setups.push_back({"launchcheck run --stats", {tool, "run", "--stats"}});
        setups.push_back({"launchcheck run --also-on t4", {tool, "run", "--also-on", "t4"}});
        setups.push_back({"launchcheck run --cupti on", {tool, "run", "--cupti", "on"}});
        setups.push_back({"an empty CUPTI callback", {"env", "IDLE_CUPTI=1"}});
        setups.push_back({"CUDA_LAUNCH_BLOCKING=1", {"env", "CUDA_LAUNCH_BLOCKING=1"}});
        if (execute({"compute-sanitizer", "--version"}).status == 0) {
            setups.push_back({"compute-sanitizer", {"compute-sanitizer", "--quiet"}});
        }
    }
    return setups;
}

// A machine's speed drifts by more than we add, so all set-ups are alive at once and take turns of a few milliseconds.
// Processes also differ by their luck in memory, so each round has new ones.
void compare_processes(const std::string& loop, std::vector<Setup> setups, int rounds) {
    std::vector<double> bare_times;
    for (int round = 0; round < rounds; ++round) {
        Runner bare{{loop}};
        std::deque<Runner> runners;
        for (const auto& setup : setups) runners.emplace_back(setup.prefix + Words{loop});
        std::vector<std::vector<double>> ratios(setups.size());
        for (int turn = 0; turn < 50; ++turn) {
            bare_times.push_back(bare.take_turn());
            for (std::size_t i = 0; i < setups.size(); ++i)
                ratios[i].push_back(runners[i].take_turn() / bare_times.back());
        }
        for (std::size_t i = 0; i < setups.size(); ++i) setups[i].ratios.push_back(median(ratios[i]));
    }
    std::printf("%s, bare %.0f ns\n", loop.substr(loop.rfind('/') + 1).c_str(), median(bare_times));
    for (const auto& [name, prefix, ratios] : setups) {
        std::printf("  %-30s %6.3f times (quartiles %.3f and %.3f)\n", name.c_str(), median(ratios),
                    percentile(ratios, 25), percentile(ratios, 75));
    }
    std::fflush(stdout);
}

void compare_gpu_checks(int rounds) {
    std::puts("With three buffers");
    setenv("WITH_BUFFERS", "1", 1);
    for (const auto& loop : built_on_runtimes("loop_static"))
        compare_processes(loop, {{"launchcheck run --gpu-checks", {tool, "run", "--gpu-checks"}}}, rounds);
}

}  // namespace

int main(int argc, char** argv) {
    // On two cores a launch's cost depends little on where the scheduler puts the process. Our thread gets the second.
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    for (int core = 0; CPU_COUNT(&cores) > 2; ++core) CPU_CLR(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);

    const auto rounds = argc > 1 ? std::max(1, std::atoi(argv[1])) : 9;
    if (argc > 2 && std::string{argv[2]} == "gpu_checks") {
        compare_gpu_checks(rounds);
        return 0;
    }
    const Words driver_loop{tool, "run", TEST_FILES "/driver_loop"};
    std::printf("fake driver\n%s", output_of(driver_loop, {on_fake_driver}).c_str());
    if (!has_gpu()) return std::puts("There is no GPU to measure.") < 0;
    std::printf("GPU, driver API\n%s", output_of(driver_loop).c_str());
    for (const auto& loop : built_on_runtimes("loop_")) compare_processes(loop, setups_for(loop), rounds);
    compare_gpu_checks(rounds);
}
