// Failures of images, handles, arguments, memory and graphs, whose launches have a good shape.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <thread>

#include "driver_setup.h"
#include "process/modules.h"
#include "scenario.h"

namespace {

const std::string limits = TEST_FILES "/images/limits.fatbin";
const std::string faults = TEST_FILES "/images/faults.fatbin";
const std::string only_sm_80 = TEST_FILES "/images/limits_sm_80.cubin";

CUfunction kernel(const char* name = "plain", const std::string& image = limits) {
    use_device();
    return function_of(load_module(image), name);
}

// A macro, so that the launch is on the line that uses it.
#define LAUNCH(function, stream) cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, null_argument(), nullptr)

CUcontext current_context() {
    CUcontext context = nullptr;
    require(cuCtxGetCurrent(&context));
    return context;
}

void load_ptx(const char* version, const char* target, const char* body) {
    use_device();
    const auto ptx = std::string{".version "} + version + "\n.target " + target +
                     "\n.address_size 64\n.entry empty() { " + body + " }\n";
    CUmodule module = nullptr;
    show(cuModuleLoadData(&module, ptx.c_str()));  // @load_ptx
}

CUlibrary load_library(const std::string& image) {
    CUlibrary library = nullptr;
    require(cuLibraryLoadData(&library, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    return library;
}

void no_image() {
    use_device();
    CUmodule module = nullptr;
    show(cuModuleLoad(&module, only_sm_80.c_str()));  // @no_image
}

void unused_image() {
    auto* const function = kernel();
    load_library(contents_of(only_sm_80));
    show(LAUNCH(function, nullptr));
}

void bad_ptx_without_context() {
    require(cuInit(0));
    auto* const library = load_library(".version 8.0\n.target sm_75\n.address_size 64\n.entry empty() { nonsense; }\n");
    CUkernel handle = nullptr;
    show(cuLibraryGetKernel(&handle, library, "empty"));  // @bad_ptx_without_context
}

void never_initialised() { show(LAUNCH(nullptr, nullptr)); }  // @never_initialised

void new_thread() {
    auto* const function = kernel();
    show(LAUNCH(function, nullptr));
    std::thread{[&] { show(LAUNCH(function, nullptr)); }}.join();  // @new_thread
}

void other_context() {
    use_device();
    CUmodule module = nullptr;
    require(cuModuleLoad(&module, limits.c_str()));  // @the_load
    auto* const function = function_of(module, "plain");
    auto* const own_stream = new_stream();
    show(LAUNCH(function, nullptr));
    new_context();
    show(LAUNCH(function, own_stream));
    show(LAUNCH(function, nullptr));       // @other_context
    show(LAUNCH(function, new_stream()));  // @other_stream
}

void unloaded_module() {
    use_device();
    auto* const module = load_module(limits);
    auto* const function = function_of(module, "plain");
    show(LAUNCH(function, nullptr));
    require(cuModuleUnload(module));  // @the_unload
    show(LAUNCH(function, nullptr));  // @unloaded_module
}

void unloaded_library() {
    use_device();
    auto* const library = load_library(contents_of(limits));
    CUkernel handle = nullptr;
    require(cuLibraryGetKernel(&handle, library, "plain"));
    require(cuLibraryUnload(library));                            // @the_library_unload
    show(LAUNCH(reinterpret_cast<CUfunction>(handle), nullptr));  // @unloaded_library
}

void destroyed_context() {
    use_device();
    auto* const first = current_context();
    auto* const second = new_context();
    auto* const function = function_of(load_module(limits), "plain");
    require(cuCtxSetCurrent(first));
    require(cuCtxDestroy(second));    // @the_context_end
    show(LAUNCH(function, nullptr));  // @destroyed_context
}

void reset_device() {
    auto* const function = kernel();
    require(cuDevicePrimaryCtxReset(0));  // @the_reset
    show(LAUNCH(function, nullptr));      // @reset_device
}

void destroyed_stream() {
    auto* const function = kernel();
    auto* const stream = new_stream();
    show(LAUNCH(function, stream));
    require(cuCtxSynchronize());
    require(cuStreamDestroy(stream));  // @the_destruction
    show(LAUNCH(function, stream));    // @destroyed_stream
}

void reset_and_tearing_down() {
    static CUstream stream = nullptr;
    std::atexit([] { cuStreamDestroy(stream); });
    use_device();
    stream = new_stream();
    require(cuDevicePrimaryCtxReset(0));
}

// Each round is handed the handles of the last, for a kernel with other limits and parameters.
void handles_come_back() {
    use_device();
    std::array<char, 8> zeros{};
    std::array<void*, 4> arguments{zeros.data(), zeros.data(), zeros.data(), zeros.data()};
    for (int round = 0; round < 30; ++round) {
        auto* const stream = new_stream();
        auto* const module = load_module(limits);
        auto* const function = function_of(module, round % 3 == 0 ? "bounds200" : "mixed_parameters");
        require(
            cuLaunchKernel(function, 1, 1, 1, round % 3 == 0 ? 200 : 1024, 1, 1, 0, stream, arguments.data(), nullptr));
        require(cuStreamSynchronize(stream));
        require(cuModuleUnload(module));
        require(cuStreamDestroy(stream));
    }
}

template <class Work>
void in_child(Work work) {
    if (fork() == 0) {
        work();
        std::exit(0);
    }
    wait(nullptr);
}

void forked() {
    require(cuInit(0));  // @the_start
    auto* const function = kernel();
    in_child([&] {
        show(LAUNCH(function, nullptr));  // @forked
        show(cuInit(0));
    });
    show(LAUNCH(function, nullptr));
}

void forked_and_tearing_down() {
    use_device();
    static const CUdeviceptr memory = allocate(4);
    std::atexit([] { cuMemFree(memory); });
    in_child([] {});
}

// Its parameters are a pointer, a char, a double and a short, which end at 26.
CUresult launch_packed(CUfunction function, std::size_t size, void** values = nullptr) {
    std::array<char, 32> buffer{};
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, buffer.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &size};
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, values, extra.data());  // @launch_packed
}

template <std::size_t Size>
void packed() {
    auto* const function = kernel("mixed_parameters");
    show(launch_packed(function, 26));
    show(launch_packed(function, Size));
}

void arguments_twice() { show(launch_packed(kernel(), 8, null_argument())); }

void no_arguments() {
    show(cuLaunchKernel(kernel(), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));  // @no_arguments
}

void null_entry() {
    std::array<void*, 1> arguments{};
    show(cuLaunchKernel(kernel(), 1, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(), nullptr));  // @null_entry
}

void leave_a_gibibyte() {
    std::size_t free = 0;
    std::size_t total = 0;
    require(cuMemGetInfo(&free, &total));
    allocate(free - (std::size_t{1} << 30));
}

void large_frame() {
    auto* const function = kernel("local262144", faults);
    leave_a_gibibyte();
    show(LAUNCH(function, nullptr));  // @large_frame
}

void huge_frame() { show(LAUNCH(kernel("local523376", faults), nullptr)); }  // @huge_frame

void stack_limit() {
    use_device();
    leave_a_gibibyte();
    const char* bytes = std::getenv("STACK_BYTES");
    show(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes ? std::atoi(bytes) : 262144));  // @stack_limit
}

// Captures two good launches, with `work` between them.
template <class Work>
void capture_around(unsigned stream_flags, Work work) {
    auto* const function = kernel();
    auto* const stream = new_stream(stream_flags);
    CUgraph graph = nullptr;
    require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));  // @the_capture
    show(LAUNCH(function, stream));                                        // @last_good
    work(function, stream);
    show(LAUNCH(function, stream));  // @first_bad
    show(cuStreamEndCapture(stream, &graph));
}

void wait_in_capture() {
    capture_around(0, [](CUfunction, CUstream stream) { show(cuStreamSynchronize(stream)); });  // @wait_in_capture
}

void allocation_in_capture() {
    CUdeviceptr address = 0;
    capture_around(0, [&](CUfunction, CUstream) { show(cuMemAlloc(&address, 4)); });  // @allocation_in_capture
}

void refusal_in_capture() {
    capture_around(0, [](CUfunction function, CUstream stream) {
        show(cuLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, stream, null_argument(), nullptr));  // @refusal_in_capture
    });
}

void legacy_in_capture() {
    capture_around(0, [](CUfunction function, CUstream) { show(LAUNCH(function, nullptr)); });  // @legacy_in_capture
}

void unwatched_in_capture() {
    capture_around(0, [](CUfunction, CUstream stream) {
        void* const past_hooks = launchcheck::module_named("libcuda.so").value().symbol("cuStreamAddCallback");
        show(reinterpret_cast<decltype(&cuStreamAddCallback)>(past_hooks)(
            stream, [](CUstream, CUresult, void*) {}, nullptr, 0));
    });
}

void escape() {
    capture_around(CU_STREAM_NON_BLOCKING,
                   [](CUfunction function, CUstream) { show(LAUNCH(function, CU_STREAM_LEGACY)); });  // @escape
}

void beside_capture() {
    capture_around(CU_STREAM_NON_BLOCKING, [](CUfunction function, CUstream) {
        std::thread{[&] {
            use_device();
            show(LAUNCH(function, nullptr));
        }}.join();
        auto mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        require(cuThreadExchangeStreamCaptureMode(&mode));
        show(LAUNCH(function, nullptr));
        require(cuThreadExchangeStreamCaptureMode(&mode));
    });
}

// Its kernel does not touch the workspace, so that the replay itself does no harm.
template <class Between>
void replay_after_free(Between between) {
    constexpr std::size_t size = 32 << 20;
    auto* const function = kernel("busy", faults);
    auto* const stream = new_stream();
    const auto workspace = allocate(size);
    auto inside = workspace + 256;
    int cycles = 0;
    std::array<void*, 2> arguments{&inside, &cycles};
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    require(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr));  // @the_node
    require(cuStreamEndCapture(stream, &graph));
    require(cuGraphInstantiate(&executable, graph, 0));
    require(cuGraphLaunch(executable, stream));
    require(cuMemFree(workspace));  // @the_free
    between(executable, graph, size);
    for (int i = 0; i < 2; ++i) show(cuGraphLaunch(executable, stream));  // @freed_workspace
    show(cuStreamSynchronize(stream));
}

void freed_workspace() {
    replay_after_free([](CUgraphExec, CUgraph, std::size_t) {});
}

void workspace_comes_back() {
    replay_after_free([](CUgraphExec, CUgraph, std::size_t size) { allocate(size); });
}

void workspace_replaced() {
    replay_after_free([](CUgraphExec executable, CUgraph graph, std::size_t) {
        CUgraphNode node = nullptr;
        std::size_t count = 1;
        CUDA_KERNEL_NODE_PARAMS parameters{};
        require(cuGraphGetNodes(graph, &node, &count));
        require(cuGraphKernelNodeGetParams(node, &parameters));
        std::array<void*, 2> arguments{*null_argument(), *null_argument()};
        parameters.kernelParams = arguments.data();
        parameters.extra = nullptr;
        require(cuGraphExecKernelNodeSetParams(executable, node, &parameters));
    });
}

void failed_calls() {
    use_device();
    std::array<char, 64> host{};
    const auto memory = allocate(40);
    show(cuMemcpyHtoD(memory + 8, host.data(), host.size()));                      // @long_copy
    show(cuMemsetD8(reinterpret_cast<CUdeviceptr>(host.data()), 0, host.size()));  // @host_set
    CUdeviceptr address = 0;
    show(cuMemAlloc(&address, std::size_t{1} << 45));  // @huge_allocation
    require(cuMemFree(memory));                        // @first_free
    show(cuMemFree(memory));                           // @second_free
}

}  // namespace

int main(int argc, char** argv) {
    return run_scenario(argc, argv,
                        {{"new_ptx", [] { load_ptx("9.9", "sm_75", "ret;"); }},
                         {"ptx_for_newer_gpu", [] { load_ptx("8.8", "sm_121", "ret;"); }},
                         {"bad_ptx", [] { load_ptx("8.0", "sm_75", "nonsense;"); }},
                         {"padded_buffer", packed<32>},
                         {"short_buffer", packed<24>},
                         {"no_image", no_image},
                         {"unused_image", unused_image},
                         {"bad_ptx_without_context", bad_ptx_without_context},
                         {"never_initialised", never_initialised},
                         {"new_thread", new_thread},
                         {"other_context", other_context},
                         {"unloaded_module", unloaded_module},
                         {"unloaded_library", unloaded_library},
                         {"destroyed_context", destroyed_context},
                         {"reset_device", reset_device},
                         {"destroyed_stream", destroyed_stream},
                         {"reset_and_tearing_down", reset_and_tearing_down},
                         {"handles_come_back", handles_come_back},
                         {"forked", forked},
                         {"forked_and_tearing_down", forked_and_tearing_down},
                         {"arguments_twice", arguments_twice},
                         {"no_arguments", no_arguments},
                         {"null_entry", null_entry},
                         {"large_frame", large_frame},
                         {"huge_frame", huge_frame},
                         {"stack_limit", stack_limit},
                         {"wait_in_capture", wait_in_capture},
                         {"allocation_in_capture", allocation_in_capture},
                         {"refusal_in_capture", refusal_in_capture},
                         {"legacy_in_capture", legacy_in_capture},
                         {"unwatched_in_capture", unwatched_in_capture},
                         {"escape", escape},
                         {"beside_capture", beside_capture},
                         {"freed_workspace", freed_workspace},
                         {"workspace_comes_back", workspace_comes_back},
                         {"workspace_replaced", workspace_replaced},
                         {"failed_calls", failed_calls}});
}
