// What processes do around their launches, and what launchcheck must leave as it is. For the fake driver.

#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cfenv>
#include <csetjmp>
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

void overrun(CUfunction function) {
    auto buffer = allocate(4000);
    int count = 1000;
    std::array<void*, 2> values{&buffer, &count};
    require(cuLaunchKernel(function, 4, 1, 1, 256, 1, 1, 0, nullptr, values.data(), nullptr));  // @overrun
}

// All of its work with CUDA is on a fiber. It prints how many KiB of that stack were used.
void on_a_fiber() {
    std::vector<char> stack(1 << 20, 'u');
    ucontext_t caller{};
    ucontext_t fiber{};
    getcontext(&fiber);
    fiber.uc_stack = {stack.data(), 0, stack.size()};
    fiber.uc_link = &caller;
    makecontext(
        &fiber,
        [] {
            CUmodule module = nullptr;
            use_device();
            require(cuModuleLoad(&module, TEST_FILES "/images/wrong_debug.fatbin"));
            overrun(function_of(module, "one_too_many"));
            launch(function_of(module, "in_header"), 2000);
        },
        0);
    swapcontext(&caller, &fiber);
    show(static_cast<int>(stack.end() - std::ranges::find_if(stack, [](char each) { return each != 'u'; })) / 1024);
}

// The thread has the smallest stack that there is.
void on_a_small_stack() {
    use_device();
    static auto* const function = function_of(load_module(TEST_FILES "/images/wrong_debug.fatbin"), "one_too_many");
    pthread_attr_t attributes;
    pthread_t thread{};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    const auto work = [](void* /*argument*/) -> void* {
        use_device();
        overrun(function);
        return nullptr;
    };
    pthread_create(&thread, &attributes, work, nullptr);
    pthread_join(thread, nullptr);
}

void fault() { *static_cast<volatile int*>(nullptr) = 1; }

// A crash reporter that takes the signal only if nobody has it.
void polite_reporter() {
    use_device();
    allocate(4);
    struct sigaction earlier {};
    sigaction(SIGSEGV, nullptr, &earlier);
    show(earlier.sa_handler == SIG_DFL ? earlier.sa_flags : -1);
    show(std::signal(SIGSEGV, [](int) { _exit(42); }) == SIG_DFL ? 0 : -1);
    fault();
}

// Its handler tells the earlier one, and goes on. With dlsym, it gets past our hook of sigaction.
void recovers() {
    static struct sigaction earlier;
    static sigjmp_buf resume;
    use_device();
    allocate(4);
    struct sigaction action {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int signal, siginfo_t* information, void* state) {
        if ((earlier.sa_flags & SA_SIGINFO) != 0) earlier.sa_sigaction(signal, information, state);
        siglongjmp(resume, 1);
    };
    reinterpret_cast<decltype(&sigaction)>(dlsym(RTLD_DEFAULT, "sigaction"))(SIGSEGV, &action, &earlier);
    if (sigsetjmp(resume, 1) == 0) fault();
    if (sigsetjmp(resume, 1) == 0) fault();
    show(static_cast<int>(contents_of("/proc/self/timers").size()));
}

void main_thread_exits() {
    launch(plain(), 1);
    pthread_exit(nullptr);
}

void floating_point() {
    use_device();
    auto* const function = function_of(load_module(TEST_FILES "/images/wrong.fatbin"), "by_ceiling");
    auto buffer = allocate(4000);
    int count = 767;
    std::array<void*, 2> values{&buffer, &count};
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    require(cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, nullptr, values.data(), nullptr));
    show(std::fetestexcept(FE_ALL_EXCEPT));
    show(std::fegetround() == FE_UPWARD ? 0 : -1);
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
                         {"own_cupti", own_cupti},
                         {"on_a_fiber", on_a_fiber},
                         {"on_a_small_stack", on_a_small_stack},
                         {"polite_reporter", polite_reporter},
                         {"recovers", recovers},
                         {"main_thread_exits", main_thread_exits},
                         {"floating_point", floating_point}});
}
