#include "frameworks/providers.h"

#include <algorithm>
#include <filesystem>

#include "binary/bytes.h"
#include "frameworks/cupy.h"
#include "model/libraries.h"
#include "model/symbol.h"
#include "model/text.h"
#include "process/environment.h"
#include "process/modules.h"

namespace launchcheck {

namespace {

bool is_cupy(std::string_view caller) { return contains_any(caller, {"/cupy_backends/"}); }

}  // namespace

std::string caller_of(const Trace& trace) {
    const auto own = module_at(reinterpret_cast<const void*>(&is_cupy));
    for (const auto address : trace.addresses) {
        if (own && own->contains(address)) continue;
        const auto module = module_at(address);
        if (module && !starts_with_any(module->name(), {"libcuda.so", "libcudart", "libcupti"})) return module->path();
    }
    return "";
}

std::optional<std::string> provider_of_file(std::string_view path) {
    if (auto provider = library_of_file(path)) return provider;
    if (!is_installed(path)) return std::nullopt;
    constexpr std::string_view packages = "-packages/";
    const auto found = path.rfind(packages);
    if (found == std::string_view::npos) return std::string{file_name_of(path)};
    const auto package = path.substr(found + packages.size());
    return std::string{package.substr(0, package.find_first_of("/."))};
}

std::optional<std::string> provider_of(const KernelOrigin& origin) {
    if (auto provider = provider_of_file(origin.library)) return provider;
    if (auto provider = library_of_kernel(origin.name)) return provider;
    if (auto provider = provider_of_file(origin.source)) return provider;
    if (is_pallas_kernel(origin.name)) return std::nullopt;
    // A RawKernel has a source.
    if (origin.source.empty() && is_cupy(origin.caller) && is_cupy_watched()) return "CuPy";
    // Triton, CuPy and Numba are installed, but launch what the user wrote. The others launch what they generate.
    return origin.library.empty() ? library_of_file(origin.caller) : std::nullopt;
}

bool is_claimed(const KernelOrigin& origin, const std::vector<std::string>& patterns) {
    return std::ranges::any_of(patterns, [&](const std::string& part) {
        const auto pattern = format("*{}*", part);
        return matches(origin.library.empty() ? origin.caller : origin.library, pattern) ||
               matches(origin.source, pattern) || matches(base_name(origin.name), part) ||
               matches(qualified_name(origin.name), part);
    });
}

std::optional<std::string> ptx_remedy_for(const std::string& library) {
    const auto module = library.empty() ? std::nullopt : module_named(file_name_of(library));
    if (module && (module->import("_ZN3c10") || module->import("aoti_torch_")))
        return "Add -lineinfo to the extension's flags for nvcc, or +PTX to TORCH_CUDA_ARCH_LIST.";
    constexpr int most_levels = 4;  // A build puts its libraries only a few folders below its top.
    auto folder = std::filesystem::path{library}.parent_path();
    for (int level = 0; level < most_levels && folder.has_relative_path(); ++level, folder = folder.parent_path()) {
        try {
            if (contains_any(MappedFile{folder / "CMakeCache.txt"}.bytes().view(), {"\nCMAKE_CUDA_FLAGS:"}))
                return "Add -lineinfo to CMAKE_CUDA_FLAGS.";
        } catch (const InputError&) {  // This is not the build folder.
        }
    }
    return std::nullopt;
}

std::optional<Pool> pool_of(std::string_view caller, std::uint64_t size) {
    // Each of these pools rounds its sizes up to a multiple of this.
    constexpr std::uint64_t granule = 256;
    if (size % granule != 0) return std::nullopt;
    const auto provider = library_of_file(caller);
    if (const auto uncached = value_of("PYTORCH_NO_CUDA_MEMORY_CACHING");
        provider == "PyTorch" && (uncached.empty() || uncached == "0"))
        return Pool{"PyTorch", "Set PYTORCH_NO_CUDA_MEMORY_CACHING=1."};
    // With no pool, a newer JAX gives each array whole pages.
    constexpr std::uint64_t page = 2 << 20;
    if (const auto allocator = value_of("XLA_PYTHON_CLIENT_ALLOCATOR");
        provider == "JAX" && allocator != "cuda_async" && (allocator != "platform" || size % page == 0))
        return Pool{"JAX", "Set XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async."};
    // Once CuPy is watched, an allocation with no arrays in it is none of its pools.
    if (is_cupy(caller) && !is_cupy_watched())
        return Pool{"CuPy", "Call cupy.cuda.set_allocator(cupy.cuda.malloc_async) first."};
    return std::nullopt;
}

}  // namespace launchcheck
