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
            self.forget(static_cast<const ModuleData*>(data)->module);
        } else if (auto* const listener = self.runtime_listener_.load(); domain == runtime_calls && listener) {
            listener(id, data);
        }
    } catch (const std::exception&) {  // With no memory, the launch counts as not patched.
    }
}

void Patcher::set_state(CUmodule module, std::optional<Patched> patched) {
    const std::scoped_lock lock{mutex_};
    if (patched) {
        patched->stays = patched->stays || modules_[module].stays;
        modules_[module] = *patched;
    } else {
        modules_.erase(module);
    }
    removable_ = std::ranges::count_if(modules_, [](const auto& each) { return !each.second.stays; });
}

bool Patcher::is_patched(CUmodule module) const {
    const std::scoped_lock lock{mutex_};
    return modules_.contains(module);
}

void Patcher::forget(CUmodule module) {
    set_state(module, {});
    const std::scoped_lock lock{mutex_};
    in_graphs_.erase(module);
    ruled_out_.erase(module);
}

void Patcher::add_to_graphs(const Module& module) {
    const std::scoped_lock lock{mutex_};
    in_graphs_.emplace(module.handle, module);
}

std::vector<Patcher::Module> Patcher::unpatched_in_graphs() const {
    const std::scoped_lock lock{mutex_};
    std::vector<Module> modules;
    for (const auto& [handle, module] : in_graphs_) {
        if (!modules_.contains(handle) && !ruled_out_.contains(handle)) modules.push_back(module);
    }
    return modules;
}

void Patcher::rule_out_unless_patched(CUmodule module) {
    const std::scoped_lock lock{patching_, mutex_};
    if (!modules_.contains(module)) ruled_out_.insert(module);
}

void Patcher::patch(const Module& module, bool stays) {
    const std::scoped_lock lock{patching_};
    if (const std::scoped_lock reading{mutex_}; ruled_out_.contains(module.handle))
        throw InputError{"a graph got its kernel at a time when that could not be patched"};
    if (!contexts_.contains(module.context))
        require(add_patches_(patch_image().data(), module.context), "load the patch");
    contexts_.insert(module.context);
    if (!is_patched(module.handle)) {
        for (const auto& [instruction, function] : checks) {
            if (instruction != sanitizer::shared_access || module.with_shared_accesses)
                require(patch_instructions_(instruction, module.handle, function), "mark a module's accesses");
        }
        require(patch_module_(module.handle), "patch a module");
    }
    set_state(module.handle, Patched{module.context, stays});
}

Extent Patcher::code_of(CUmodule module, const std::string& symbol) const {
    Extent code;
    return locate_function_(module, symbol.c_str(), &code.base, &code.size) == 0 ? code : Extent{};
}

// Only its own thread changes or ends an order.
void Patcher::on_launch(const void* node, const sanitizer::LaunchData& launch) {
    std::unique_lock lock{mutex_};
    if (!modules_.contains(launch.module)) return;
    const auto orders = orders_.find(std::this_thread::get_id());
    auto* const order = orders != orders_.end() && orders->second.contains(node) ? &orders->second.at(node) : nullptr;
    lock.unlock();
    const auto* table = std::bit_cast<const void*>(order ? order->table : 0);
    const auto result = set_launch_data_(launch.launch, launch.function, launch.stream_handle, table);
    if (order) order->is_given = result == 0;
}

void Patcher::begin_call(Orders orders) {
    const std::scoped_lock lock{mutex_};
    orders_[std::this_thread::get_id()] = std::move(orders);
}

Patcher::Orders Patcher::end_call() {
    const std::scoped_lock lock{mutex_};
    auto orders = orders_.extract(std::this_thread::get_id());
    return orders ? std::move(orders.mapped()) : Orders{};
}

std::map<CUmodule, Patcher::Patched> Patcher::modules_of(const void* context) const {
    const std::scoped_lock lock{mutex_};
    auto modules = modules_;
    std::erase_if(modules, [&](const auto& each) { return each.second.context != context; });
    return modules;
}

bool Patcher::has_patches_to_remove(CUcontext context) const {
    return std::ranges::any_of(modules_of(context), [](const auto& each) { return !each.second.stays; });
}

// A module that cannot be unpatched stays as it is.
void Patcher::remove_patches(CUcontext context) {
    const std::scoped_lock lock{patching_};
    for (const auto& [module, patched] : modules_of(context)) {
        if (patched.stays) continue;
        set_state(module, unpatch_module_(module) == 0 ? std::nullopt : std::optional{Patched{context, true}});
    }
}

void Patcher::context_ended(const void* context) {
    const std::scoped_lock lock{patching_};
    contexts_.erase(context);
    for (const auto& [module, patched] : modules_of(context)) forget(module);
    for (const auto& module : unpatched_in_graphs()) {
        if (module.context == context) forget(module.handle);
    }
}

}  // namespace launchcheck
