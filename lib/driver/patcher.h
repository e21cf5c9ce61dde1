// Has NVIDIA's Sanitizer API put our checks into the machine code of chosen launches.
//
// The API patches a whole module, and calls back within each launch for that launch's data. So a hook patches the
// modules, and says which tables its thread's next launches have. Any other launch from a patched module gets no table:
// it is slow, but not checked.
//
// Patching and unpatching wait for the context's running kernels, so the caller first makes sure that there are none.
// Neither may be done in the callback: for a stream that the program created, that call would never return.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "driver/sanitizer_api.h"
#include "model/range_map.h"

namespace launchcheck {

class Patcher {
public:
    // Loads the library and subscribes, which must come before the first cuInit. Only the first call counts. `path` is
    // as for load_nvidia_library.
    void open(const std::string& path);
    bool is_open() const { return is_open_; }
    // Why it is not open.
    const std::string& obstacle() const { return obstacle_; }

    struct Module {
        CUmodule handle = nullptr;
        CUcontext context = nullptr;
        bool with_shared_accesses = false;
    };

    // Throws InputError. A module that stays is never unpatched.
    void patch(const Module& module, bool stays);
    bool is_patched(CUmodule module) const;
    // Where a loaded kernel's own function lies. Its size is 0 if the API does not tell.
    Extent code_of(CUmodule module, const std::string& symbol) const;

    // An executable graph's node that was built from unpatched code faults if it ever runs patched. So a module with a
    // kernel in any graph is patched whenever an executable is built or changed, or else is ruled out for good.
    void add_to_graphs(const Module& module);
    std::vector<Module> unpatched_in_graphs() const;
    void rule_out_unless_patched(CUmodule module);

    // Is called for each patched kernel of a call, and gives the pointer for its patches. `node` is null for a launch.
    // Once a graph is destroyed, the API names its nodes otherwise.
    using DataFor = std::function<CUdeviceptr(CUgraphNode node, std::uint64_t grid)>;

    // For before and after one call of this thread. The answer is false if the API refused a pointer.
    void begin_call(DataFor data_for);
    bool end_call();

    // Whether a module of the context is patched, and need not stay so.
    bool has_patches_to_remove(CUcontext context) const { return !removable_in(context).empty(); }
    bool has_patches_to_remove() const { return removable_ != 0; }
    void remove_patches(CUcontext context);
    void context_ended(const void* context);

    // The API rules out CUPTI, and tells of a runtime's calls in its place.
    using RuntimeListener = void(unsigned id, const void* data);
    void listen_to_runtime(RuntimeListener* listener) { runtime_listener_ = listener; }
    sanitizer::Result enable_runtime_call(unsigned id) const {
        return enable_(1, subscriber_, sanitizer::runtime_calls, id);
    }

private:
    enum class Stage : std::uint8_t { unpatched, ruled_out, patched, stays_patched };
    struct Known {
        Module module;
        Stage stage = Stage::unpatched;
        bool is_in_graph = false;
    };

    struct Call {
        DataFor data_for;
        bool has_failed = false;
    };

    void subscribe(const std::string& path);
    static void call_back(void* user, sanitizer::Domain domain, unsigned id, const void* data) noexcept;
    void on_launch(CUgraphNode node, const sanitizer::LaunchData& launch);
    Stage stage_of(CUmodule module) const;
    void set_stage(const Module& module, Stage stage);
    template <class Fits>
    std::vector<Module> modules_where(const Fits& fits) const;
    std::vector<Module> removable_in(CUcontext context) const;
    template <class Fits>
    void forget_where(const Fits& fits);

    std::recursive_mutex opening_;  // Guards the next two. The library itself may call cuInit.
    bool has_tried_ = false;
    std::string obstacle_ = "CUDA had started before launchcheck was loaded";

    // These are set before it is open.
    sanitizer::Handle subscriber_ = nullptr;
    sanitizer::EnableCallback* enable_ = nullptr;
    sanitizer::AddPatches* add_patches_ = nullptr;
    sanitizer::PatchInstructions* patch_instructions_ = nullptr;
    sanitizer::ChangeModule* patch_module_ = nullptr;
    sanitizer::ChangeModule* unpatch_module_ = nullptr;
    sanitizer::SetLaunchData* set_launch_data_ = nullptr;
    sanitizer::LocateFunction* locate_function_ = nullptr;
    std::atomic<bool> is_open_ = false;
    std::atomic<RuntimeListener*> runtime_listener_ = nullptr;
    std::atomic<std::ptrdiff_t> removable_ = 0;  // Modules.

    // A callback may hold the driver's locks. So `mutex_`, which it takes, is never held during a call of the API.
    std::mutex patching_;             // Guards the next, and keeps the API's calls that change a module apart.
    std::set<const void*> contexts_;  // That have the image.
    mutable std::mutex mutex_;        // Guards the rest.
    std::map<std::thread::id, Call> calls_;
    std::map<CUmodule, Known> modules_;
};

}  // namespace launchcheck
