#include "driver/start_facts.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "model/text.h"

namespace launchcheck {
namespace {

namespace fs = std::filesystem;

std::string first_word_of(const fs::path& path) {
    std::string word;
    std::ifstream{path} >> word;
    return word;
}

template <class Test>
std::size_t entries_in(const fs::path& folder, const Test& test) {
    std::error_code ignored;  // A folder that is missing has none.
    return std::count_if(fs::directory_iterator{folder, ignored}, {},
                         [&](const auto& each) { return test(each.path()); });
}

bool is_gpu_on_bus(const fs::path& device) {
    return first_word_of(device / "vendor") == "0x10de" && first_word_of(device / "class").starts_with("0x03");
}

bool is_gpu_file(const fs::path& file) {
    const auto name = file.filename().string();
    return matches(name, "nvidia?*") && name.find_first_not_of("0123456789", sizeof "nvidia" - 1) == std::string::npos;
}

}  // namespace

StartFacts gather_start_facts(const Driver* driver, CudaError error, const fs::path& root) {
    StartFacts facts{.error = error, .module_release = first_word_of(root / "sys/module/nvidia/version")};
    std::error_code ignored;
    if (driver) {
        constexpr std::string_view stem = "libcuda.so.";
        facts.library = driver->module.path();
        facts.driver_version = driver->version.ask<int>();
        const auto name = fs::canonical(facts.library, ignored).filename().string();
        if (matches(name, text("{}*.*", stem))) facts.library_release = name.substr(stem.size());
    }
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) facts.visible_devices = visible;
    // A container has files only for its own GPUs, while it sees the host's whole bus.
    const auto files = entries_in(root / "dev", is_gpu_file);
    facts.gpus = files > 0 ? files : entries_in(root / "sys/bus/pci/devices", is_gpu_on_bus);
    // WSL and Jetson have other files.
    if (fs::exists(root / "dev/dxg", ignored) || fs::exists(root / "dev/nvmap", ignored)) return facts;
    for (const auto* name : {"dev/nvidiactl", "dev/nvidia-uvm"}) {
        if (access((root / name).c_str(), R_OK | W_OK) != 0) facts.missing_files.push_back(text("/{}", name));
    }
    if (files == 0) facts.missing_files.emplace_back("/dev/nvidia0");
    return facts;
}

}  // namespace launchcheck
