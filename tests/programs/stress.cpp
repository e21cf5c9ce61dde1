// Programs that are hard on launchcheck. For the fake driver.

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "driver_setup.h"
#include "scenario.h"

namespace {

const std::string limits_image = contents_of(TEST_FILES "/images/limits.fatbin");

CUresult launch(CUfunction function, unsigned threads, unsigned blocks = 1) {
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, nullptr, null_argument(), nullptr);
}

CUmodule loaded(const std::string& image) {
    CUmodule module = nullptr;
    require(cuModuleLoadData(&module, image.c_str()));
    return module;
}

// 64 threads launch a kernel that they share, and others whose modules come and go. Each round has 20 launches, and
// every other round one that is refused.
void launch_from_threads(const std::function<bool(int)>& is_continuation, const std::function<void()>& meanwhile) {
    use_device();
    auto* const common = function_of(loaded(limits_image), "plain");
    std::vector<std::jthread> threads;
    threads.reserve(64);
    for (int i = 0; i < 64; ++i) {
        threads.emplace_back([&] {
            use_device();
            for (int round = 0; is_continuation(round); ++round) {
                auto* const module = loaded(limits_image);
                auto* const function = function_of(module, round % 2 == 0 ? "plain" : "bounds200");
                for (unsigned each = 0; each < 10; ++each) {
                    launch(function, each == 5 ? 256 : 32);
                    launch(common, 64, each + 1);
                }
                require(cuModuleUnload(module));
            }
        });
    }
    meanwhile();
}

void threads() {
    launch_from_threads([](int round) { return round < 10; }, [] {});
}

// 16 threads gather by ids of their own, each on its stream. The last thread has a bad id.
void threads_with_data() {
    constexpr int count = 16;
    use_device();
    auto* const gather = function_of(load_module(TEST_FILES "/images/with_data.ptx"), "gather");
    std::array<std::array<CUdeviceptr, 3>, count> buffers{};
    for (auto& each : buffers) {
        for (auto& buffer : each) require(cuMemsetD8(buffer = allocate(128), 0, 128));
    }
    require(cuMemsetD8(buffers.back()[1] + 1, 100, 1));
    require(cuCtxSynchronize());
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (auto& each : buffers) {
        threads.emplace_back([&, stream = new_stream()] {
            use_device();
            std::array<void*, 3> values{each.data(), &each[1], &each[2]};
            for (int i = 0; i < 200; ++i)
                require(cuLaunchKernel(gather, 1, 1, 1, 32, 1, 1, 0, stream, values.data(), nullptr));
        });
    }
}

// Prints how many children ended well. Each uses the loader, and tries CUDA, which fails after a fork.
void forks() {
    std::atomic<bool> is_done = false;
    launch_from_threads([&](int) { return !is_done; },
                        [&] {
                            int well = 0;
                            for (int i = 0; i < 40; ++i) {
                                if (fork() == 0) {
                                    alarm(10);
                                    _exit(dlopen("libutil.so.1", RTLD_NOW) && cuInit(0) != CUDA_SUCCESS ? 0 : 1);
                                }
                            }
                            for (int status = 0; wait(&status) > 0;) well += status == 0 ? 1 : 0;
                            show(well);
                            is_done = true;
                        });
}

void execs() {
    use_device();
    launch(function_of(loaded(limits_image), "bounds200"), 256);
    execl("/proc/self/exe", "stress", "second_half", nullptr);
}

void second_half() {
    use_device();
    launch(function_of(loaded(limits_image), "plain"), 2000);
}

// As a scheduler does, it also kills the `launchcheck run` that started it.
void killed_with_parent() {
    second_half();
    kill(getppid(), SIGKILL);
    std::raise(SIGKILL);
}

void without_stderr() {
    close(STDERR_FILENO);
    second_half();
    std::puts("went on");
}

// No file can grow once CUDA has started, as on a disk that has filled up.
void disk_fills() {
    use_device();
    const rlimit small{300, 300};
    setrlimit(RLIMIT_FSIZE, &small);
    second_half();
}

std::vector<CUfunction> empty_kernels(int count) {
    std::string ptx = ".version 6.0\n.target sm_50\n.address_size 64\n";
    for (int i = 0; i < count; ++i) ptx += ".entry k" + std::to_string(i) + "() { ret; }\n";
    use_device();
    auto* const module = loaded(ptx);
    std::vector<CUfunction> functions(count);
    for (int i = 0; i < count; ++i) functions[i] = function_of(module, ("k" + std::to_string(i)).c_str());
    return functions;
}

// Launches each of so many kernels of one module once.
int many_kernels(int count) {
    for (auto* const function : empty_kernels(count)) require(launch(function, 32));
    return 0;
}

// A million bad launches of 2,000 kernels, no two alike. Prints the peak memory in KiB after each tenth.
void ever_new_mistakes() {
    constexpr int kernels = 2000;
    const auto functions = empty_kernels(kernels);
    constexpr int launches = 1'000'000;
    for (int i = 1; i <= launches; ++i) {
        cuLaunchKernel(functions[i % kernels], 1, 65535 + i, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr);
        rusage usage{};
        if (i % (launches / 10) == 0 && getrusage(RUSAGE_SELF, &usage) == 0) show(static_cast<int>(usage.ru_maxrss));
    }
}

// 10,000 streams pass a buffer round, each waiting for the one before, with 100 launches for each turn. Prints the peak
// memory in KiB and the milliseconds after each tenth.
int many_streams(long launches) {
    constexpr std::size_t count = 10'000;
    auto* const kernel = empty_kernels(1).front();
    const auto buffer = allocate(1024);
    std::vector<std::pair<CUstream, CUevent>> streams(count);
    for (std::size_t i = 0; i < count; ++i) {
        streams[i].first = new_stream(i % 2 == 0 ? CU_STREAM_NON_BLOCKING : 0);
        require(cuEventCreate(&streams[i].second, 0));
    }
    const auto start = std::chrono::steady_clock::now();
    const auto turns = launches / 100;
    for (long turn = 1; turn <= turns; ++turn) {
        const auto [stream, event] = streams[turn % count];
        require(cuStreamWaitEvent(stream, streams[(turn - 1) % count].second, 0));
        require(cuMemsetD8Async(buffer, static_cast<unsigned char>(turn), 1024, stream));
        for (int i = 0; i < 100; ++i) require(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, nullptr));
        require(cuEventRecord(event, stream));
        rusage usage{};
        if (turn % (turns / 10) == 0 && getrusage(RUSAGE_SELF, &usage) == 0)
            std::printf("%ld %ld\n", usage.ru_maxrss,
                        (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds{1});
    }
    return 0;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc == 3 && argv[1] == std::string{"many_kernels"}) return many_kernels(std::atoi(argv[2]));
    if (argc == 3 && argv[1] == std::string{"many_streams"}) return many_streams(std::atol(argv[2]));
    return run_scenario(argc, argv,
                        {{"threads", threads},
                         {"threads_with_data", threads_with_data},
                         {"forks", forks},
                         {"execs", execs},
                         {"second_half", second_half},
                         {"killed_with_parent", killed_with_parent},
                         {"without_stderr", without_stderr},
                         {"disk_fills", disk_fills},
                         {"ever_new_mistakes", ever_new_mistakes}});
}
