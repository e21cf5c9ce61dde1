#include "process/nvidia_libraries.h"

#include <dlfcn.h>
#include <glob.h>

#include <filesystem>

#include "model/text.h"
#include "process/environment.h"

namespace launchcheck {
namespace {

bool open_library(const std::string& path) {
    if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return true;
    dlerror();  // The error is ours, not the program's.
    return false;
}

bool open_a_match(const std::string& pattern) {
    glob_t matches{};
    bool opened = false;
    if (glob(pattern.c_str(), GLOB_BRACE, nullptr, &matches) == 0) {
        for (std::size_t i = 0; i < matches.gl_pathc && !opened; ++i) opened = open_library(matches.gl_pathv[i]);
    }
    globfree(&matches);
    return opened;
}

// As patterns for glob. pip may have put launchcheck into an environment that is not active.
std::vector<std::string> usual_folders() {
    constexpr std::string_view in_toolkit = "{extras/CUPTI/lib64,compute-sanitizer,lib64,lib,targets/*/lib}";
    constexpr std::string_view in_python = "lib/python3*/{site,dist}-packages/nvidia/*/{lib,compute-sanitizer}";
    std::vector<std::string> folders;
    const auto add = [&](const std::string& root, std::string_view below) {
        if (!root.empty()) folders.push_back(format("{}/{}", root, below));
    };
    if (const auto own = module_at(reinterpret_cast<const void*>(&open_library)))
        add(std::filesystem::path{own->path()}.parent_path().parent_path(), in_python);
    for (const auto* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) add(value_of(variable), in_toolkit);
    add("{/usr/local/cuda,/usr/local/cuda-*,/opt/cuda,/opt/nvidia/hpc_sdk/*/*/cuda/*}", in_toolkit);
    for (const auto* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) add(value_of(variable), in_python);
    add(value_of("HOME"), format(".local/{}", in_python));
    add("/usr/local", in_python);
    return folders;
}

void open_first_of(const std::vector<std::string>& names, const std::string& path) {
    if (!path.empty() && open_library(path)) return;
    for (const auto& name : names) {
        if (open_library(path.empty() ? name : format("{}/{}", path, name))) return;
    }
    if (!path.empty()) return;
    for (const auto& folder : usual_folders()) {
        for (const auto& name : names) {
            if (open_a_match(format("{}/{}", folder, name))) return;
        }
    }
}

}  // namespace

std::optional<LoadedModule> load_nvidia_library(std::string_view stem, const std::vector<std::string>& names,
                                                const std::string& path) {
    if (!module_named(stem)) open_first_of(names, path);
    return module_named(stem);
}

}  // namespace launchcheck
