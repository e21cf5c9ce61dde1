// Launches whose code, arguments or GPU change between being given and being run. Each buffer has room for 40 threads,
// and each block has 64, which stay within the driver's smallest allocation.

#include <dlfcn.h>

#include <barrier>
#include <filesystem>
#include <thread>
#include <vector>

#include "driver_setup.h"
#include "fill_kernel.h"
#include "scenario.h"

namespace {

namespace fs = std::filesystem;

constexpr unsigned good = 40;
constexpr unsigned bad = 64;

struct Fill {
    CUfunction function;
    unsigned count;
    CUdeviceptr buffer = allocate(std::size_t{4} * good);
    std::array<void*, 2> arguments{&buffer, &count};

    CUresult launch(CUstream stream = nullptr) {
        return cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream, arguments.data(), nullptr);  // @launch
    }

    CUDA_KERNEL_NODE_PARAMS node() { return {function, 1, 1, 1, 64, 1, 1, 0, arguments.data()}; }
};

CUfunction fill_in(const char* image) {
    use_device();
    CUmodule module = nullptr;
    require(cuModuleLoadData(&module, image));
    return function_of(module, "fill");
}

// A library in the working directory, and another build of it that comes later.
struct Library {
    std::string path = fs::absolute("libfill.so");
    void* handle;

    explicit Library(const std::string& build) {
        fs::copy_file(TEST_FILES "/programs/" + build, path);
        handle = dlopen(path.c_str(), RTLD_NOW);
    }

    const char* image() const { return reinterpret_cast<const char* (*)()>(dlsym(handle, "fill_image"))(); }

    void replace_by(const std::string& build) const {
        fs::remove(path);
        fs::copy_file(TEST_FILES "/programs/" + build, path);
    }
};

template <bool IsGood, bool LoadsFirst>
void replaced() {
    const Library library{IsGood ? "libfill_checked.so" : "libfill_unchecked.so"};
    auto* function = LoadsFirst ? fill_in(library.image()) : nullptr;
    library.replace_by(IsGood ? "libfill_unchecked.so" : "libfill_checked.so");
    show(Fill{function ? function : fill_in(library.image()), good}.launch());
}

template <bool IsEmptied>
void overwritten() {
    const Library library{"libfill_checked.so"};
    auto* const function = fill_in(library.image());
    dlclose(library.handle);
    const auto written = fs::last_write_time(library.path);
    std::ofstream{library.path} << (IsEmptied ? "" : contents_of(TEST_FILES "/programs/libfill_unchecked.so"));
    fs::last_write_time(library.path, written + std::chrono::seconds{1});
    show(Fill{function, good}.launch());
}

struct Graph {
    Fill fill;
    CUgraph graph = nullptr;
    CUgraphNode node = nullptr;
    CUgraphExec executable = nullptr;

    explicit Graph(unsigned count, bool is_captured = false) : fill{fill_in(fill_ptx), count} {
        if (is_captured) {
            auto* const stream = new_stream();
            std::size_t nodes = 1;
            require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
            require(fill.launch(stream));
            require(cuStreamEndCapture(stream, &graph));
            require(cuGraphGetNodes(graph, &node, &nodes));
        } else {
            const auto parameters = fill.node();
            require(cuGraphCreate(&graph, 0));
            require(cuGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));  // @add
        }
    }

    Graph& set(unsigned count) {
        fill.count = count;
        const auto parameters = fill.node();
        if (executable) require(cuGraphExecKernelNodeSetParams(executable, node, &parameters));  // @set_in_executable
        if (!executable) require(cuGraphKernelNodeSetParams(node, &parameters));                 // @set
        return *this;
    }

    Graph& as_child() {
        auto* const child = graph;
        require(cuGraphCreate(&graph, 0));
        require(cuGraphAddChildGraphNode(&node, graph, nullptr, 0, child));
        return *this;
    }

    Graph& instantiate() {
        require(cuGraphInstantiate(&executable, graph, 0));
        return *this;
    }

    Graph& enable(bool enabled) {
        require(cuGraphNodeSetEnabled(executable, node, enabled ? 1 : 0));
        return *this;
    }

    Graph& replay() {
        show(cuGraphLaunch(executable, nullptr));
        require(cuCtxSynchronize());
        return *this;
    }
};

// It needs two GPUs.
template <int GoodLaunches>
void kernel_on_two_gpus() {
    use_device(0);
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    require(cuLibraryLoadData(&library, fill_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    require(cuLibraryGetKernel(&kernel, library, "fill"));
    Fill first{reinterpret_cast<CUfunction>(kernel), good};
    for (int i = 0; i < GoodLaunches; ++i) require(first.launch());
    use_device(1);
    Fill second{first.function, bad};
    require(second.launch());
}

void threads_start_together() {
    constexpr int count = 8;
    std::barrier start{count};
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i) {
        threads.emplace_back([&] {
            start.arrive_and_wait();
            require(cuInit(0));
        });
    }
}

}  // namespace

int main(int argc, char** argv) {
    return run_scenario(
        argc, argv,
        {{"good_replaced_before_load", replaced<true, false>},
         {"good_replaced_after_load", replaced<true, true>},
         {"bad_replaced_before_load", replaced<false, false>},
         {"bad_replaced_after_load", replaced<false, true>},
         {"overwritten", overwritten<false>},
         {"emptied", overwritten<true>},
         {"node_mended", [] { Graph{bad}.set(good).instantiate().replay(); }},
         {"node_mended_in_executable", [] { Graph{bad}.instantiate().set(good).replay(); }},
         {"captured_node_mended",
          [] {
              Graph{bad, true}.instantiate().set(good).replay();
          }},
         {"node_disabled", [] { Graph{bad}.instantiate().enable(false).replay(); }},
         {"node_never_runs", [] { Graph{bad}.instantiate(); }},
         {"node_runs", [] { Graph{bad}.instantiate().replay().replay(); }},
         {"node_runs_in_child", [] { Graph{bad}.as_child().instantiate().replay(); }},
         {"node_enabled_again", [] { Graph{bad}.instantiate().enable(false).replay().enable(true).replay(); }},
         {"node_spoiled", [] { Graph{good}.set(bad).instantiate().replay(); }},
         {"node_spoiled_in_executable", [] { Graph{good}.instantiate().replay().set(bad).replay(); }},
         {"captured_node_runs",
          [] {
              Graph{bad, true}.instantiate().replay();
          }},
         {"second_gpu", kernel_on_two_gpus<1>},
         {"second_gpu_later", kernel_on_two_gpus<100>},
         {"threads_start_together", threads_start_together}});
}
