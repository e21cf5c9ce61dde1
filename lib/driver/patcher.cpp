#include "driver/patcher.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "driver/patch_image.h"
#include "model/input.h"
#include "model/text.h"
#include "process/nvidia_libraries.h"

namespace launchcheck {
namespace {

// The functions of instrument/patch/patch.cu.
constexpr auto checks = std::to_array<std::pair<sanitizer::Instruction, const char*>>({
    {sanitizer::global_access, "launchcheck_global_access"},
    {sanitizer::shared_access, "launchcheck_shared_access"},
    {sanitizer::asynchronous_copy, "launchcheck_copy"},
    {sanitizer::bulk_load, "launchcheck_bulk_load"},
    {sanitizer::bulk_store, "launchcheck_bulk_store"},
    {sanitizer::bulk_reduction, "launchcheck_bulk_store"},
    {sanitizer::tensor_load, "launchcheck_tensor_load"},
});

void require(sanitizer::Result result, std::string_view to_do) {
    if (result != 0) throw InputError{format("NVIDIA's Sanitizer API would not {}, with its error {}", to_do, result)};
}

}  // namespace

void Patcher::subscribe(const std::string& path) {
    if (patch_image().empty()) throw InputError{"this launchcheck was built with no nvcc, and so lacks its patch"};
    const auto library = load_nvidia_library("libsanitizer-public", {"libsanitizer-public.so"}, path);
    if (!library) {
        throw InputError{path.empty() ? "libsanitizer-public.so was not found; get it with pip install "
                                        "'launchcheck[all]', or name it with --sanitizer-path"
                                      : format("libsanitizer-public.so could not be loaded from {}", path)};
    }
    const auto find = [&]<class Function>(Function*& function, std::string_view symbol) {
        function = library->function<Function>(symbol);
        if (!function) throw InputError{format("{} lacks {}", library->path(), symbol)};
    };
    sanitizer::Subscribe* add_subscriber = nullptr;
    find(add_subscriber, "sanitizerSubscribe");
    find(enable_, "sanitizerEnableCallback");
    find(add_patches_, "sanitizerAddPatches");
    find(patch_instructions_, "sanitizerPatchInstructions");
    find(patch_module_, "sanitizerPatchModule");
    find(unpatch_module_, "sanitizerUnpatchModule");
    find(set_launch_data_, "sanitizerSetLaunchCallbackData");
    find(locate_function_, "sanitizerGetFunctionPcAndSize");
    require(add_subscriber(&subscriber_, call_back, this), "take us, as when another tool is using it");
    require(enable_(1, subscriber_, sanitizer::resources, sanitizer::module_unloading), "tell of modules");
    require(enable_(1, subscriber_, sanitizer::launches, sanitizer::launch_begins), "tell of launches");
    require(enable_(1, subscriber_, sanitizer::graphs, sanitizer::node_begins), "tell of graphs");
}

void Patcher::open(const std::string& path) {
    const std::scoped_lock lock{opening_};
    if (std::exchange(has_tried_, true)) return;
    try {
        subscribe(path);
        is_open_ = true;
    } catch (const InputError& error) {
        obstacle_ = error.what();
    }
}

template <class Fits>
std::vector<Patcher::Module> Patcher::modules_where(const Fits& fits) const {
    const std::scoped_lock lock{mutex_};
    std::vector<Module> modules;
    for (const auto& [handle, known] : modules_) {
        if (fits(known)) modules.push_back(known.module);
    }
    return modules;
}

template <class Fits>
void Patcher::forget_where(const Fits& fits) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(modules_, [&](const auto& each) {
        const bool goes = fits(each.second.module);
        if (goes && each.second.stage == Stage::patched) --removable_;
        return goes;
    });
}

// Callbacks come that were never enabled.
void Patcher::call_back(void* user, sanitizer::Domain domain, unsigned id, const void* data) noexcept {
    using namespace sanitizer;
    auto& self = *static_cast<Patcher*>(user);
    try {
        if (domain == launches && id == launch_begins) {
            self.on_launch(nullptr, *static_cast<const LaunchData*>(data));
        } else if (domain == graphs && id == node_begins) {
            const auto& node = *static_cast<const NodeData*>(data);
            if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) self.on_launch(node.node, node.launch);
        } else if (domain == sanitizer::resources && id == module_unloading) {
            self.forget_where(
                [&](const Module& each) { return each.handle == static_cast<const ModuleData*>(data)->module; });
        } else if (auto* const listener = self.runtime_listener_.load(); domain == runtime_calls && listener) {
            listener(id, data);
        }
    } catch (const std::exception&) {  // With no memory, the launch counts as not patched.
    }
}

Patcher::Stage Patcher::stage_of(CUmodule module) const {
    const std::scoped_lock lock{mutex_};
    const auto found = modules_.find(module);
    return found == modules_.end() ? Stage::unpatched : found->second.stage;
}

void Patcher::set_stage(const Module& module, Stage stage) {
    const std::scoped_lock lock{mutex_};
    auto& known = modules_.try_emplace(module.handle, Known{module}).first->second;
    if (std::exchange(known.stage, stage) == Stage::patched) --removable_;
    if (stage == Stage::patched) ++removable_;
}

bool Patcher::is_patched(CUmodule module) const {
    const auto stage = stage_of(module);
    return stage == Stage::patched || stage == Stage::stays_patched;
}

void Patcher::add_to_graphs(const Module& module) {
    const std::scoped_lock lock{mutex_};
    modules_.try_emplace(module.handle, Known{module}).first->second.is_in_graph = true;
}

std::vector<Patcher::Module> Patcher::unpatched_in_graphs() const {
    return modules_where([](const Known& each) { return each.is_in_graph && each.stage == Stage::unpatched; });
}

void Patcher::rule_out_unless_patched(CUmodule module) {
    const std::scoped_lock lock{patching_};
    if (!is_patched(module)) set_stage({module}, Stage::ruled_out);
}

void Patcher::patch(const Module& module, bool stays) {
    const std::scoped_lock lock{patching_};
    const auto stage = stage_of(module.handle);
    if (stage == Stage::ruled_out) throw InputError{"a graph got its kernel at a time when that could not be patched"};
    if (!contexts_.contains(module.context))
        require(add_patches_(patch_image().data(), module.context), "load the patch");
    contexts_.insert(module.context);
    if (stage == Stage::unpatched) {
        for (const auto& [instruction, function] : checks) {
            if (instruction != sanitizer::shared_access || module.with_shared_accesses)
                require(patch_instructions_(instruction, module.handle, function), "mark a module's accesses");
        }
        require(patch_module_(module.handle), "patch a module");
    }
    set_stage(module, stays || stage == Stage::stays_patched ? Stage::stays_patched : Stage::patched);
}

Extent Patcher::code_of(CUmodule module, const std::string& symbol) const {
    Extent code;
    return locate_function_(module, symbol.c_str(), &code.base, &code.size) == 0 ? code : Extent{};
}

// Only its own thread begins or ends a call.
void Patcher::on_launch(CUgraphNode node, const sanitizer::LaunchData& launch) {
    if (!is_patched(launch.module)) return;
    std::unique_lock lock{mutex_};
    const auto found = calls_.find(std::this_thread::get_id());
    auto* const call = found == calls_.end() ? nullptr : &found->second;
    lock.unlock();
    const auto* data = std::bit_cast<const void*>(call ? call->data_for(node, launch.grid_id) : 0);
    if (set_launch_data_(launch.launch, launch.function, launch.stream_handle, data) != 0 && call)
        call->has_failed = true;
}

void Patcher::begin_call(DataFor data_for) {
    const std::scoped_lock lock{mutex_};
    calls_[std::this_thread::get_id()] = {std::move(data_for)};
}

bool Patcher::end_call() {
    const std::scoped_lock lock{mutex_};
    const auto call = calls_.extract(std::this_thread::get_id());
    return call && !call.mapped().has_failed;
}

std::vector<Patcher::Module> Patcher::removable_in(CUcontext context) const {
    return modules_where(
        [&](const Known& each) { return each.stage == Stage::patched && each.module.context == context; });
}

// A module that cannot be unpatched stays as it is.
void Patcher::remove_patches(CUcontext context) {
    const std::scoped_lock lock{patching_};
    for (const auto& module : removable_in(context))
        set_stage(module, unpatch_module_(module.handle) == 0 ? Stage::unpatched : Stage::stays_patched);
}

void Patcher::context_ended(const void* context) {
    const std::scoped_lock lock{patching_};
    contexts_.erase(context);
    forget_where([&](const Module& each) { return each.context == context; });
}

}  // namespace launchcheck
