// random_streams PROGRAMS clean|planted [kernels|bare]: seeded random programs of streams, events, copies, frees,
// pinned buffers and tensors from the fake PyTorch's pool. The last word adds kernels and graphs, with PTX or with
// none. A slow and plain model of CUDA's order leaves out each step that would race. With "planted", the first such
// step after a random point is made, and ends its program. It prints how many were, of each kind.

#include <dlfcn.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <optional>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "driver_setup.h"

namespace {

constexpr std::size_t most_steps = 120;
constexpr std::size_t cell = 1024;  // In bytes. The buffer is a row of them.
constexpr unsigned cells = 6;
constexpr unsigned tensor_cell = cells;  // The pool's one block has two.

struct TensorPool {
    void* library = dlopen(TEST_FILES "/fake/site-packages/torch/libc10_cuda.so", RTLD_NOW);
    CUdeviceptr (*allocate)(std::size_t) = reinterpret_cast<decltype(allocate)>(dlsym(library, "fake_allocate"));
    void (*free)(CUdeviceptr) = reinterpret_cast<decltype(free)>(dlsym(library, "fake_free"));
};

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

    bool would_race(std::size_t stream, const std::vector<Use>& uses, const Steps& awaited = {}) const {
        const auto before = before_next_on(stream) | awaited;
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
    void host_waits_before_next_on(std::size_t stream) { done_ = before_next_on(stream); }
    bool is_done(std::size_t step) const { return done_[step]; }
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
    RandomProgram(unsigned seed, CUmodule module, bool has_kernels, const TensorPool& tensors)
        : random_{seed}, module_{module}, has_kernels_{has_kernels}, tensors_{tensors} {
        require(cuMemsetD8(buffer_, 0, cells * cell));
        require(cuMemAllocHost(&pinned_, cell));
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

    // The kind of step whose race has ended it, or null.
    const char* run(bool plants) {
        const auto first_planted = below(most_steps);
        for (auto step = events_.size(); step < most_steps; ++step) {
            may_race_ = plants && step >= first_planted;
            const auto stream = below(model_.streams.size());
            const auto choice = below(24);
            if (choice < 12) {
                order(stream);
            } else if (choice < 14) {
                if (use_pool(stream)) return "free";
            } else if (choice < 16) {
                if (use_pinned(stream)) return "pinned";
            } else if (choice < 18) {
                if (use_tensor(stream)) return "tensor";
            } else if (choice < 20 && has_kernels_) {
                if (replay(stream)) return "graph";
            } else if (use_memory(stream)) {
                return "buffer";
            }
        }
        return nullptr;
    }

    void end() {
        require(cuMemFree(buffer_));
        require(cuMemFreeHost(pinned_));
        if (tensor_ != 0) tensors_.free(tensor_);
        if (graph_) require(cuGraphExecDestroy(graph_));
        if (pooled_ != 0) require(cuMemFreeAsync(pooled_, nullptr));
        for (std::size_t i = 2; i < model_.streams.size(); ++i) require(cuStreamDestroy(model_.streams[i].handle));
    }

private:
    enum Kind : std::uint8_t { set, copy, upload, download, fill, twice };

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

    // The rest are true if the step races. Each buffer from the pool stands for a new cell.
    bool use_pool(std::size_t stream) {
        auto* const handle = model_.streams[stream].handle;
        if (pooled_ == 0) {
            require(cuMemAllocAsync(&pooled_, cell, handle));
            allocated_ = model_.add(stream);
            pool_cell_ += 1;
            return false;
        }
        const bool frees = below(3) == 0;
        const std::vector<Use> uses{{pool_cell_, 1, true, frees ? -1 : 7}};
        const bool races = model_.would_race(stream, uses);
        if ((races && !may_race_) || !model_.before_next_on(stream)[allocated_]) return false;
        require(frees ? cuMemFreeAsync(std::exchange(pooled_, 0), handle) : cuMemsetD8Async(pooled_, 7, cell, handle));
        model_.add(stream, uses);
        return races;
    }

    // A tensor is used in one half of its block. Yet its first use must come after all uses of older tensors.
    bool use_tensor(std::size_t stream) {
        if (tensor_ == 0) {
            tensor_ = tensors_.allocate(2 * cell);
            tensor_use_ = {tensor_cell + below(2), 1, true, tensor_use_.value + 1};
            is_tensor_used_ = false;
        }
        const bool races = model_.would_race(stream, {is_tensor_used_ ? tensor_use_ : Use{tensor_cell, 2, true, -1}});
        if (races && !may_race_) return false;
        require(cuMemsetD8Async(tensor_ + (tensor_use_.first - tensor_cell) * cell,
                                static_cast<unsigned char>(tensor_use_.value), cell, model_.streams[stream].handle));
        model_.add(stream, {tensor_use_});
        is_tensor_used_ = true;
        if (below(2) == 0) tensors_.free(std::exchange(tensor_, 0));
        return races;
    }

    // A replay comes after the same graph's earlier replays.
    bool replay(std::size_t stream) {
        if (!graph_) capture();
        const auto awaited = last_replay_ ? model_.up_to(*last_replay_) : Model::Steps{};
        const bool races = model_.would_race(stream, graph_uses_, awaited);
        if (races && !may_race_) return false;
        require(cuGraphLaunch(graph_, model_.streams[stream].handle));
        last_replay_ = model_.add(stream, graph_uses_, awaited);
        return races;
    }

    void capture() {
        const auto from = below(cells);
        const auto to = (from + 1 + below(cells - 1)) % cells;
        graph_uses_ = {{from, 1}, {to, 1, true, 200 + twice}};
        auto* const stream = new_stream(CU_STREAM_NON_BLOCKING);
        CUgraph graph = nullptr;
        require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        require(launch(twice, from, to, stream));
        require(cuStreamEndCapture(stream, &graph));
        require(cuGraphInstantiateWithFlags(&graph_, graph, 0));
        require(cuGraphDestroy(graph));
        require(cuStreamDestroy(stream));
    }

    CUresult launch(Kind kernel, unsigned from, unsigned to, CUstream stream) const {
        auto [target, source] = std::pair{buffer_ + to * cell, buffer_ + from * cell};
        int floats = cell / sizeof(float);
        std::array<void*, 3> arguments{&source, &target, &floats};
        return cuLaunchKernel(function_of(module_, kernel == fill ? "fill" : "twice"), 2, 1, 1, 128, 1, 1, 0, stream,
                              &arguments.at(kernel == fill ? 1 : 0), nullptr);
    }

    bool use_pinned(std::size_t stream) {
        if (upload_) {
            const bool races = !model_.is_done(*upload_);
            if (races && !may_race_) return false;
            ++*static_cast<char*>(pinned_);
            upload_.reset();
            return races;
        }
        const auto to = below(cells);
        const std::vector<Use> uses{{to, 1, true, 300}};
        if (model_.would_race(stream, uses)) return false;
        require(cuMemcpyHtoDAsync(buffer_ + to * cell, pinned_, cell, model_.streams[stream].handle));
        upload_ = model_.add(stream, uses);
        return false;
    }

    bool use_memory(std::size_t stream) {
        const auto kind = static_cast<Kind>(below(8) == 0                   ? upload + below(2)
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
        const auto [target, source] = std::pair{buffer_ + to * cell, buffer_ + from * cell};
        std::array<char, 2 * cell> pageable{};
        require(kind == set        ? cuMemsetD8Async(target, static_cast<unsigned char>(value), count * cell, handle)
                : kind == copy     ? cuMemcpyDtoDAsync(target, source, count * cell, handle)
                : kind == upload   ? cuMemcpyHtoD(target, pageable.data(), count * cell)
                : kind == download ? cuMemcpyDtoH(pageable.data(), source, count * cell)
                                   : launch(kind, from, to, handle));
        if (kind == upload) model_.host_waits_before_next_on(stream);
        const auto step = model_.add(stream, uses);
        if (kind == download) model_.host_waits_for(step);
        return races;
    }

    std::mt19937 random_;
    CUmodule module_;
    bool has_kernels_;
    const TensorPool& tensors_;
    bool may_race_ = false;
    CUdeviceptr buffer_ = allocate(cells * cell);
    CUdeviceptr pooled_ = 0;
    unsigned pool_cell_ = tensor_cell + 1;
    std::size_t allocated_ = 0;  // The step that allocated `pooled_`.
    void* pinned_ = nullptr;
    std::optional<std::size_t> upload_;  // The copy from `pinned_`, unless the host has written that since.
    CUdeviceptr tensor_ = 0;
    Use tensor_use_;
    bool is_tensor_used_ = false;
    CUgraphExec graph_ = nullptr;
    std::vector<Use> graph_uses_;
    std::optional<std::size_t> last_replay_;
    Model model_;
    std::array<std::pair<CUevent, std::size_t>, 3> events_{};  // With the step that last recorded each.
};

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3) return 64;
    const TensorPool tensors;
    use_device();
    const bool is_bare = argc > 3 && argv[3] == std::string{"bare"};
    auto* const module =
        load_module(is_bare ? TEST_FILES "/images/steps_bare.cubin" : TEST_FILES "/images/steps.fatbin");
    std::map<std::string, int> races;
    for (int seed = 0; seed < std::atoi(argv[1]); ++seed) {
        RandomProgram program{static_cast<unsigned>(seed), module, argc > 3, tensors};
        if (const auto* kind = program.run(argv[2] == std::string{"planted"})) ++races[kind];
        program.end();
    }
    for (const auto& [kind, count] : races) std::printf("%s %d\n", kind.c_str(), count);
}
