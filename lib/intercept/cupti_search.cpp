#include "intercept/cupti_search.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <vector>

#include "model/text.h"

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

// As patterns for glob.
std::vector<std::string> usual_folders() {
    constexpr std::string_view in_toolkit = "{extras/CUPTI/lib64,lib64,lib,targets/*/lib}";
    constexpr std::string_view in_python = "lib/python3*/{site,dist}-packages/nvidia/*/lib";
    std::vector<std::string> folders;
    const auto add = [&](const char* root, std::string_view below) {
        if (root && *root) folders.push_back(text("{}/{}", root, below));
    };
    for (const auto* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) add(std::getenv(variable), in_toolkit);
    add("{/usr/local/cuda,/usr/local/cuda-*,/opt/cuda,/opt/nvidia/hpc_sdk/*/*/cuda/*}", in_toolkit);
    for (const auto* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) add(std::getenv(variable), in_python);
    add(std::getenv("HOME"), text(".local/{}", in_python));
    add("/usr/local", in_python);
    return folders;
}

void open_cupti(const std::string& path, int driver_major_version) {
    std::vector<std::string> names;
    for (int major = driver_major_version; major >= 12; --major) names.push_back(text("libcupti.so.{}", major));
    names.emplace_back("libcupti.so.11.8");

    if (!path.empty() && open_library(path)) return;
    for (const auto& name : names) {
        if (open_library(path.empty() ? name : text("{}/{}", path, name))) return;
    }
    if (!path.empty()) return;
    for (const auto& folder : usual_folders()) {
        for (const auto& name : names) {
            if (open_a_match(text("{}/{}", folder, name))) return;
        }
    }
}

}  // namespace

std::optional<LoadedModule> load_cupti(const std::string& path, int driver_major_version) {
    if (!module_named("libcupti")) open_cupti(path, driver_major_version);
    return module_named("libcupti");
}

}  // namespace launchcheck
