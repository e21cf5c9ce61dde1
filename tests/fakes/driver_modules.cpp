// The fake driver's modules, libraries and their kernels. It learns what a kernel needs from its real image.

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "binary/bytes.h"
#include "binary/image.h"
#include "objects.h"
#include "probe_kernel.h"
#include "ptx/module.h"

using fake::give;
using fake::Kind;

namespace {

fake::Size size_of(const std::optional<launchcheck::Dim3>& size) {
    return size ? fake::Size{size->x, size->y, size->z} : fake::Size{};
}

fake::Function function_from(const launchcheck::Kernel& kernel) {
    constexpr unsigned registers_after_jit = 16;
    const auto static_shared = static_cast<int>(kernel.static_shared.value_or(0));
    return {.name = kernel.symbol,
            .registers = static_cast<int>(kernel.registers.value_or(registers_after_jit)),
            .static_shared = static_shared,
            .barriers = static_cast<int>(kernel.barriers.value_or(0)),
            .launch_bounds = kernel.launch_bounds.value_or(1024),
            .required_block = size_of(kernel.required_block),
            .required_cluster = size_of(kernel.required_cluster),
            .max_cluster = kernel.max_cluster_blocks.value_or(~0U),
            .needs_cluster = kernel.needs_cluster,
            .grid_counts_clusters = kernel.grid_counts_clusters,
            .max_dynamic_shared = fake::default_shared - static_shared};
}

CUresult fill(CUmod_st& module, const void* image) {
    using namespace launchcheck;
    try {
        const auto modules = modules_of(Bytes{accepted_image(image)});
        const auto* code = code_for(modules.at(0), {9, 0});
        const bool is_text = ptx_target(accepted_image(image)).has_value();
        if (!code) return is_text ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU;
        if (code->ptx_version > PtxVersion{9, 0}) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
        if (is_text && contains_any(code->stored.view(), {"nonsense"})) return CUDA_ERROR_INVALID_PTX;
        const auto checked_access = is_text ? fake::last_access_of(code->stored.view()) : fake::CheckedAccess{};
        for (const auto& kernel : kernels_of(*code)) {
            auto& function = module.functions.emplace_back(CUfunc_st{Kind::function, function_from(kernel), &module});
            module.by_name.emplace(function.facts.name, &function);
            function.can_fault = contains_any(kernel.symbol, {"fault_by_", "hang_by_"});
            function.instrumented = checked_access;
            function.local = static_cast<int>(kernel.local.value_or(0));
            for (const auto [offset, size] : *kernel.parameters) function.parameters.emplace_back(offset, size);
        }
        if (module.functions.size() != 1 || module.functions[0].facts.name != "probe") return CUDA_SUCCESS;
        module.functions[0].is_probe = true;
        return compile_probe(module.functions[0].facts, code->stored.view());
    } catch (const InputError&) {
        return CUDA_ERROR_INVALID_IMAGE;
    }
}

// The first two options are taken to be the log's buffer and size.
void write_log(CUresult result, unsigned options, void** values) {
    if (result != CUDA_ERROR_INVALID_PTX || options < 2) return;
    std::snprintf(static_cast<char*>(values[0]), std::bit_cast<std::size_t>(values[1]),
                  "line 4; error: 'nonsense'\nfatal: aborted");
}

constexpr int shared_mode_attribute = 17;

CUresult set(fake::Function& facts, CUfunction_attribute attribute, int value) {
    if (static_cast<int>(attribute) == shared_mode_attribute) return give(&facts.shared_mode, value);
    switch (attribute) {
        case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
            if (value < 0 || value > fake::opt_in_shared - facts.static_shared) return CUDA_ERROR_INVALID_VALUE;
            return give(&facts.max_dynamic_shared, value);
        case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
            return give(&facts.non_portable, value != 0);
        default:
            return CUDA_ERROR_INVALID_VALUE;
    }
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    auto loaded = std::make_unique<CUmod_st>();
    loaded->context = fake::current_context;
    const auto result = fill(*loaded, image);
    return result == CUDA_SUCCESS ? give(module, loaded.release()) : result;
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
    return cuModuleLoadData(module, std::string{launchcheck::MappedFile{path}.bytes().view()}.c_str());
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* /*options*/,
                            void** values) {
    const auto result = cuModuleLoadData(module, image);
    write_log(result, count, values);
    return result;
}

// It cannot compile. A link is the address of a pointer, and its result is the last cubin that it was given.
CUresult cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void* data, size_t /*size*/, const char* /*name*/,
                          unsigned /*count*/, CUjit_option* /*options*/, void** /*values*/) {
    return type == CU_JIT_INPUT_CUBIN ? give(reinterpret_cast<void**>(link), data) : CUDA_SUCCESS;
}
CUresult cuLinkComplete(CUlinkState link, void** cubin, size_t* /*size*/) {
    return give(cubin, *reinterpret_cast<void**>(link));
}
CUresult cuLinkDestroy(CUlinkState /*link*/) { return CUDA_SUCCESS; }

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
    return give(mode, std::getenv("CUDA_MODULE_LOADING") ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING);
}

// Its handles are known for stale until the next one is unloaded, and may then be handed out again.
CUresult cuModuleUnload(CUmodule module) {
    thread_local std::unique_ptr<CUmod_st> last;
    for (auto& function : module->functions) function.kind = Kind::unloaded_function;
    last.reset(module);
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) {
    for (auto& kernel : library->kernels) kernel.kind = Kind::unloaded_kernel;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    const auto found = module->by_name.find(name);
    return found == module->by_name.end() ? CUDA_ERROR_NOT_FOUND : give(function, found->second);
}

// The fake reads no variables from an image. With FAKE_CUDA_VARIABLE_BYTES, any name is one of that size.
CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
    const char* bytes = std::getenv("FAKE_CUDA_VARIABLE_BYTES");
    if (!bytes) return CUDA_ERROR_NOT_FOUND;
    auto& known = module->variables[name];
    if (known == 0) known = fake::allocate(std::stoul(bytes));
    give(size, std::stoul(bytes));
    return give(address, known);
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* /*jit*/, void** jit_values,
                           unsigned jit_count, CUlibraryOption* /*options*/, void** /*values*/, unsigned /*count*/) {
    auto loaded = std::make_unique<CUlib_st>();
    auto& [first, second] = loaded->modules;
    if (const auto result = fake::check_process(); result != CUDA_SUCCESS) return result;
    loaded->failure = fill(first, image);
    write_log(loaded->failure, jit_count, jit_values);
    fill(second, image);
    for (std::size_t i = 0; i < first.functions.size(); ++i) {
        loaded->kernels.push_back({Kind::kernel, {&first.functions[i], &second.functions[i]}, loaded.get()});
    }
    return give(library, loaded.release());
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
    if (library->failure != CUDA_SUCCESS) return library->failure;
    return give(module, &library->modules.at(fake::current_context->device));
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
    if (library->failure != CUDA_SUCCESS) return library->failure;
    const auto found =
        std::ranges::find_if(library->kernels, [&](auto& each) { return each.functions[0]->facts.name == name; });
    return found == library->kernels.end() ? CUDA_ERROR_NOT_FOUND : give(kernel, &*found);
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
    if (!fake::is(kernel, Kind::kernel)) return CUDA_ERROR_INVALID_HANDLE;
    return fake::current_context ? give(function, fake::function_in(kernel, fake::current_context))
                                 : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) { return give(module, function->module); }

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
    if (!fake::is(function, Kind::function)) return CUDA_ERROR_INVALID_HANDLE;
    const auto& facts = function->facts;
    if (static_cast<int>(attribute) == shared_mode_attribute) return give(value, facts.shared_mode);
    switch (attribute) {
        case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
            return give(value, fake::max_threads(facts));
        case CU_FUNC_ATTRIBUTE_NUM_REGS:
            return give(value, facts.registers);
        case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
            return give(value, function->local);
        case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
            return give(value, facts.static_shared);
        case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
            return give(value, facts.max_dynamic_shared);
        case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET:
            return give(value, facts.needs_cluster);
        case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
            return give(value, facts.non_portable);
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
            return give(value, static_cast<int>(
                                   facts.required_cluster.at(attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)));
        default:
            return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
    if (!fake::is(kernel, Kind::kernel)) return CUDA_ERROR_INVALID_HANDLE;
    return cuFuncGetAttribute(value, attribute, kernel->functions.at(device));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    if (!fake::is(function, Kind::function)) return CUDA_ERROR_INVALID_HANDLE;
    function->set_directly = true;
    return set(function->facts, attribute, value);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
    if (!fake::is(kernel, Kind::kernel)) return CUDA_ERROR_INVALID_HANDLE;
    auto* const function = kernel->functions.at(device);
    return function->set_directly ? CUDA_SUCCESS : set(function->facts, attribute, value);
}

#if FAKE_DRIVER_VERSION >= 12040
CUresult cuFuncGetName(const char** name, CUfunction function) {
    return fake::is(function, Kind::function) ? give(name, function->facts.name.c_str()) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
    if (index >= function->parameters.size()) return CUDA_ERROR_INVALID_VALUE;
    give(offset, function->parameters[index].first);
    return give(size, function->parameters[index].second);
}

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
    return fake::is(kernel, Kind::kernel) ? cuFuncGetName(name, kernel->functions[0]) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleEnumerateFunctions(CUfunction* functions, unsigned count, CUmodule module) {
    for (unsigned i = 0; i < count && i < module->functions.size(); ++i) functions[i] = &module->functions[i];
    return CUDA_SUCCESS;
}
#endif

}  // extern "C"
