// random_streams PROGRAMS clean|planted [kernels]: seeded random programs of streams, events and copies. A slow and
// plain model of CUDA's order leaves out each step that would race. With "planted", the first such step after a random
// point is made, and ends its program. It prints how many were.

#include <algorithm>
#include <bitset>
#include <random>
#include <thread>
#include <vector>

#include "driver_setup.h"
#include "scenario.h"

namespace {

constexpr std::size_t most_steps = 120;
constexpr std::size_t cell = 1024;  // In bytes. The buffer is a row of them.
constexpr unsigned cells = 6;

struct Use {
    unsigned first = 0;
    unsigned count = 0;
    bool writes = false;
    int value = 0;
};

// Each step has the set of all steps that come before it.
class Model {
public:
    using Steps = std::bitset<most_steps>;

    struct Stream {
        CUstream handle = nullptr;
        bool is_blocking = true;
    };
    std::vector<Stream> streams{{nullptr}, {CU_STREAM_PER_THREAD}};  // The first is the legacy one.

    Steps before_next_on(std::size_t stream) const {
        auto before = done_;
        for (std::size_t i = 0; i < steps_.size(); ++i) {
            const auto other = steps_[i].stream;
            const bool is_implied =
                (stream == 0 || other == 0) && streams[stream].is_blocking && streams[other].is_blocking;
            if (other == stream || is_implied) before |= up_to(i);
        }
        return before;
    }

    bool would_race(std::size_t stream, const std::vector<Use>& uses) const {
        const auto before = before_next_on(stream);
        for (std::size_t i = 0; i < steps_.size(); ++i) {
            for (const auto& old : before[i] ? std::vector<Use>{} : steps_[i].uses) {
                const auto conflicts = [&](const Use& use) {
                    const bool overlaps = use.first < old.first + old.count && old.first < use.first + use.count;
                    return overlaps && (use.writes != old.writes || (use.writes && use.value != old.value));
                };
                if (std::ranges::any_of(uses, conflicts)) return true;
            }
        }
        return false;
    }

    std::size_t add(std::size_t stream, const std::vector<Use>& uses = {}, const Steps& awaited = {}) {
        steps_.push_back({stream, uses, before_next_on(stream) | awaited});
        return steps_.size() - 1;
    }

    Steps up_to(std::size_t step) const { return Steps{steps_[step].before}.set(step); }
    void host_waits_for(std::size_t step) { done_ |= up_to(step); }
    void host_waits_for_all() {
        for (std::size_t i = 0; i < steps_.size(); ++i) done_.set(i);
    }

private:
    struct Step {
        std::size_t stream;
        std::vector<Use> uses;
        Steps before;
    };

    std::vector<Step> steps_;
    Steps done_;
};

class RandomProgram {
public:
    RandomProgram(unsigned seed, CUmodule module, bool has_kernels)
        : random_{seed}, module_{module}, has_kernels_{has_kernels} {
        require(cuMemsetD8(buffer_, 0, cells * cell));
        require(cuCtxSynchronize());
        for (auto count = 1 + below(5); count > 0; --count) {
            const bool is_blocking = below(2) == 0;
            model_.streams.push_back({new_stream(is_blocking ? 0 : CU_STREAM_NON_BLOCKING), is_blocking});
        }
        for (auto& [event, step] : events_) {
            require(cuEventCreate(&event, 0));
            require(cuEventRecord(event, nullptr));
            step = model_.add(0);
        }
    }

    // True if it has ended with a race.
    bool run(bool plants) {
        const auto first_planted = below(most_steps);
        for (auto step = events_.size(); step < most_steps; ++step) {
            may_race_ = plants && step >= first_planted;
            const auto stream = below(model_.streams.size());
            if (below(2) == 0) {
                order(stream);
            } else if (use_memory(stream)) {
                return true;
            }
        }
        return false;
    }

    void end() {
        require(cuMemFree(buffer_));
        for (std::size_t i = 2; i < model_.streams.size(); ++i) require(cuStreamDestroy(model_.streams[i].handle));
    }

private:
    unsigned below(std::size_t bound) { return static_cast<unsigned>(random_() % bound); }

    void order(std::size_t stream) {
        auto* const handle = model_.streams[stream].handle;
        auto& [event, recorded] = events_.at(below(events_.size()));
        const auto choice = below(40);
        if (choice < 14) {
            require(cuEventRecord(event, handle));
            recorded = model_.add(stream);
        } else if (choice < 28) {
            require(cuStreamWaitEvent(handle, event, 0));
            model_.add(stream, {}, model_.up_to(recorded));
        } else if (choice < 34) {
            require(cuLaunchKernel(function_of(module_, "nothing"), 1, 1, 1, 1, 1, 1, 0, handle, nullptr, nullptr));
            model_.add(stream);
        } else if (choice < 36) {
            require(cuStreamSynchronize(handle));
            model_.host_waits_for(model_.add(stream));
        } else if (choice < 39) {
            std::jthread{[event = event] { require(cuEventSynchronize(event)); }}.join();
            model_.host_waits_for(recorded);
        } else {
            require(below(2) == 0 ? cuCtxSynchronize() : cuMemFree(allocate(cell)));
            model_.host_waits_for_all();
        }
    }

    // True if it races.
    bool use_memory(std::size_t stream) {
        enum { set, copy, upload, download, fill, twice } kind{};
        kind = static_cast<decltype(kind)>(below(8) == 0                   ? upload + below(2)
                                           : has_kernels_ && below(2) == 0 ? fill + below(2)
                                                                           : below(2));
        if (kind == upload || kind == download) stream = 0;
        auto count = kind >= fill ? 1 : 1 + below(2);
        const auto to = below(cells + 1 - count);
        const auto from = below(cells + 1 - count);
        const int value = 100 + static_cast<int>(below(3));
        std::vector<Use> uses;
        if (kind == copy || kind == download || kind == twice) uses.push_back({from, count});
        if (kind != download)
            uses.push_back({to, count, true,
                            kind == set    ? value
                            : kind == copy ? static_cast<int>(from - to)
                                           : 200 + kind});
        const bool races = model_.would_race(stream, uses);
        if ((races && !may_race_) || (uses.size() == 2 && to < from + count && from < to + count)) return false;

        auto* const handle = model_.streams[stream].handle;
        auto [target, source] = std::pair{buffer_ + to * cell, buffer_ + from * cell};
        std::array<char, 2 * cell> pageable{};
        int floats = cell / sizeof(float);
        std::array<void*, 3> arguments{&source, &target, &floats};
        require(kind == set        ? cuMemsetD8Async(target, static_cast<unsigned char>(value), count * cell, handle)
                : kind == copy     ? cuMemcpyDtoDAsync(target, source, count * cell, handle)
                : kind == upload   ? cuMemcpyHtoD(target, pageable.data(), count * cell)
                : kind == download ? cuMemcpyDtoH(pageable.data(), source, count * cell)
                                   : cuLaunchKernel(function_of(module_, kind == fill ? "fill" : "twice"), 2, 1, 1, 128,
                                                    1, 1, 0, handle, &arguments.at(kind == fill ? 1 : 0), nullptr));
        const auto step = model_.add(stream, uses);
        if (kind == upload || kind == download) model_.host_waits_for(step);
        return races;
    }

    std::mt19937 random_;
    CUmodule module_;
    bool has_kernels_;
    bool may_race_ = false;
    CUdeviceptr buffer_ = allocate(cells * cell);
    Model model_;
    std::array<std::pair<CUevent, std::size_t>, 3> events_{};  // With the step that last recorded each.
};

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3) return 64;
    use_device();
    auto* const module = load_module(TEST_FILES "/images/steps.fatbin");
    int races = 0;
    for (int seed = 0; seed < std::atoi(argv[1]); ++seed) {
        RandomProgram program{static_cast<unsigned>(seed), module, argc > 3};
        races += program.run(argv[2] == std::string{"planted"}) ? 1 : 0;
        program.end();
    }
    show(races);
}
