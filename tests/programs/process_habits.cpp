// What processes do around their launches, and what launchcheck must leave as it is. For the fake driver.

#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>
#include <vector>

#include "driver_setup.h"
#include "scenario.h"

namespace {

const std::string limits = TEST_FILES "/images/limits.fatbin";

CUfunction plain() {
    use_device();
    return function_of(load_module(limits), "plain");
}

CUresult launch(CUfunction function, unsigned threads, unsigned shared = 0) {
    return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, nullptr, null_argument(), nullptr);
}

void mistake() {
    show(launch(plain(), 2000));
    std::puts("went on");
}

void errno_and_dlerror() {
    dlopen("libthere-is-none.so", RTLD_NOW);
    auto* const function = plain();
    for (const unsigned threads : {1, 2000}) {
        errno = EDOM;
        const auto result = launch(function, threads);
        show(errno == EDOM ? result : -1);
    }
    const char* error = dlerror();
    std::puts(error ? error : "no error");
}

void killed() {
    auto* const function = plain();
    for (int i = 0; i < 3; ++i) launch(function, 2000);
    std::raise(SIGKILL);
}

void workers() {
    for (int i = 0; i < 4; ++i) {
        if (fork() != 0) continue;
        launch(plain(), 2000);
        _exit(0);
    }
    while (wait(nullptr) > 0) {
    }
    launch(plain(), 1);
}

void idle_child() {
    launch(plain(), 2000);
    if (fork() == 0) std::exit(0);
    wait(nullptr);
}

// Threads launch while their modules come and go, so that handles are used again for other kernels.
void threads() {
    std::vector<std::jthread> all;
    all.reserve(8);
    for (int i = 0; i < 8; ++i) {
        all.emplace_back([] {
            use_device();
            for (int round = 0; round < 50; ++round) {
                auto* const module = load_module(limits);
                auto* const function = function_of(module, round % 2 == 0 ? "plain" : "bounds200");
                for (int each = 0; each < 10; ++each) launch(function, each == 5 ? 256 : 32);
                require(cuModuleUnload(module));
            }
        });
    }
}

void short_threads() {
    auto* const function = plain();
    for (int i = 0; i < 150; ++i) {
        const auto work = [function] {
            use_device();
            for (int each = 0; each < 100; ++each) launch(function, 32);
        };
        const std::array pair{std::jthread{work}, std::jthread{work}};
    }
}

// Prints the growth of the process's peak memory in KiB, after the first of so many million launches that nothing waits
// for.
void never_waits() {
    const char* millions = std::getenv("MILLIONS");
    auto* const function = plain();
    const auto peak_after = [&](int count) {
        for (long i = 0; i < count * 1000000L; ++i) require(launch(function, 32));
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return static_cast<int>(usage.ru_maxrss);
    };
    const auto first = peak_after(1);
    show(peak_after(millions ? std::atoi(millions) - 1 : 9) - first);
}

void opt_in_on_other_device() {
    use_device(1);
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    require(cuLibraryLoadData(&library, contents_of(limits).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    require(cuLibraryGetKernel(&kernel, library, "plain"));
    require(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000, kernel, 0));
    show(launch(reinterpret_cast<CUfunction>(kernel), 1, 60000));
}

void at_exit() {
    static CUfunction function = nullptr;
    std::atexit([] { launch(function, 2000); });
    function = plain();
}

void closed_stderr() {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) std::abort();
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    mistake();
}

void own_cupti() {
    use_device();
    CUpti_SubscriberHandle subscriber = nullptr;
    show(cuptiSubscribe(
        &subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr));
}

}  // namespace

int main(int argc, char** argv) {
    return run_scenario(argc, argv,
                        {{"mistake", mistake},
                         {"errno_and_dlerror", errno_and_dlerror},
                         {"killed", killed},
                         {"workers", workers},
                         {"idle_child", idle_child},
                         {"threads", threads},
                         {"short_threads", short_threads},
                         {"opt_in_on_other_device", opt_in_on_other_device},
                         {"never_waits", never_waits},
                         {"at_exit", at_exit},
                         {"closed_stderr", closed_stderr},
                         {"own_cupti", own_cupti}});
}
