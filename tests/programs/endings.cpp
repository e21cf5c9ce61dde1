// Ways in which a program ends badly with no refused launch. The second argument is a number for the scenario.

#include <unistd.h>

#include <bit>
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <thread>
#include <vector>

#include "driver_setup.h"
#include "fill_kernel.h"
#include "scenario.h"

namespace {

using namespace std::chrono_literals;

constexpr int longest_hang = 12000;
int number = 0;

CUmodule module() {
    static auto* const loaded = (use_device(), load_module(TEST_FILES "/images/endings.fatbin"));
    return loaded;
}

CUdeviceptr zeros() {
    module();
    const auto memory = allocate(8192);
    require(cuMemsetD8(memory, 0, 8192));
    return memory;
}

void launch(const char* kernel, unsigned blocks, unsigned threads, int value, CUstream stream = nullptr) {
    static auto data = zeros();
    std::array<void*, 2> arguments{&data, &value};
    require(cuLaunchKernel(function_of(module(), kernel), blocks, 1, 1, threads, 1, 1, 0, stream,  // @launch
                           arguments.data(), nullptr));
}

// `number` blocks wait for each other, between two innocent kernels.
void start_barrier() {
    function_of(module(), "innocent");
    launch("innocent", 1, 1, 0);
    launch("hang_by_grid", number, 1024, longest_hang);
    launch("innocent", 1, 1, 0);
}

void waits() {
    start_barrier();
    show(cuCtxSynchronize());
}

void polls() {
    start_barrier();
    while (cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY) std::this_thread::sleep_for(10ms);
}

void sleeps() {
    start_barrier();
    std::this_thread::sleep_for(2500ms);
}

void replays() {
    launch("hang_by_grid", 1, 1024, 0);
    auto* const stream = new_stream();
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch("innocent", 1, 1, 0, stream);
    launch("hang_by_grid", number, 1024, longest_hang, stream);
    require(cuStreamEndCapture(stream, &graph));
    require(cuGraphInstantiate(&executable, graph, 0));
    require(cuGraphLaunch(executable, stream));
    show(cuStreamSynchronize(stream));
}

void bad_barrier() {
    launch("hang_by_barrier", 2, 128, longest_hang);
    show(cuCtxSynchronize());
}

// After a rest, kernels that take `number` milliseconds each.
void slow_then_killed() {
    launch("innocent", 1, 1, 0);
    std::this_thread::sleep_for(1500ms);
    for (int elapsed = 0; elapsed < 1500; elapsed += number) {
        launch("hang_by_time", 1, 1, number);
        show(cuCtxSynchronize());
    }
    std::raise(SIGKILL);
}

void recurses() {
    module();
    if (number > 0) require(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, number));
    launch("fault_by_recursion", 1, 1, 500);
    launch("innocent", 1, 1, 0);
    show(cuCtxSynchronize());
}

void read(CUdeviceptr address) {
    show(*std::bit_cast<const int*>(address));  // @read
}

void host_reads() {
    module();
    CUdeviceptr memory = 0;
    require(cuMemAlloc(&memory, 4000));  // @allocation
    std::vector<std::thread> others;
    others.reserve(number);
    for (int i = 0; i < number; ++i) others.emplace_back(read, memory + 40);
    read(memory + 40);
}

void host_reads_null() { read(zeros() & 0); }

void raises() {
    zeros();
    std::raise(SIGSEGV);
}

// It recovers from the fault, with a handler from before its first allocation or from after it.
void handles() {
    static sigjmp_buf back;
    if (number == 1) zeros();
    std::signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
    if (sigsetjmp(back, 1) == 0) read(zeros());
    show(7);
}

// The kernel's second launch overruns its buffer. Only a first launch is checked in its call.
void overruns() {
    module();
    CUmodule loaded = nullptr;
    require(cuModuleLoadData(&loaded, fill_ptx));
    auto* const fill = function_of(loaded, "fill");
    auto buffer = allocate(160);
    for (unsigned count : {40, 64}) {
        std::array<void*, 2> arguments{&buffer, &count};
        require(cuLaunchKernel(fill, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments.data(), nullptr));  // @overrun
    }
}

void overruns_and_aborts() {
    overruns();
    std::abort();
}

void overruns_and_crashes() {
    overruns();
    read(0);
}

void overruns_and_leaves() {
    overruns();
    _exit(0);
}

void overruns_and_is_killed() {
    overruns();
    std::raise(SIGKILL);
}

}  // namespace

int main(int argc, char** argv) {
    if (argc > 2) number = std::atoi(argv[2]);
    return run_scenario(argc, argv,
                        {{"waits", waits},
                         {"polls", polls},
                         {"sleeps", sleeps},
                         {"replays", replays},
                         {"bad_barrier", bad_barrier},
                         {"slow_then_killed", slow_then_killed},
                         {"recurses", recurses},
                         {"host_reads", host_reads},
                         {"host_reads_null", host_reads_null},
                         {"raises", raises},
                         {"overruns_and_aborts", overruns_and_aborts},
                         {"overruns_and_crashes", overruns_and_crashes},
                         {"overruns_and_leaves", overruns_and_leaves},
                         {"overruns_and_is_killed", overruns_and_is_killed},
                         {"handles", handles}});
}
