#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>

#include "driver/queries.h"
#include "model/text.h"

namespace launchcheck {
namespace {

using Files = std::initializer_list<std::pair<const char*, const char*>>;

// On a machine that has just these files.
StartFacts start_with(int code, std::initializer_list<Files> groups) {
    const auto root = std::filesystem::temp_directory_path() / format("launchcheck-start-{}", getpid());
    for (const auto& files : groups) {
        for (const auto& [name, content] : files) {
            std::filesystem::create_directories((root / name).parent_path());
            std::ofstream{root / name} << content << '\n';
        }
    }
    auto facts = gather_start_facts(nullptr, {code}, root);
    std::filesystem::remove_all(root);
    facts.library = code == 0 ? "" : "/usr/lib/libcuda.so.1";
    facts.visible_devices.reset();
    return facts;
}

TEST_CASE("each cause of a failed start is told from the others") {
    const Files bus{{"sys/bus/pci/devices/1/vendor", "0x10de"}, {"sys/bus/pci/devices/1/class", "0x030200"}};
    const Files bridge{{"sys/bus/pci/devices/2/vendor", "0x10de"}, {"sys/bus/pci/devices/2/class", "0x068000"}};
    const Files module{{"sys/module/nvidia/version", "550.54.15"}};
    const Files nodes{{"dev/nvidiactl", ""}, {"dev/nvidia-uvm", ""}, {"dev/nvidia3", ""}, {"dev/nvidia-modeset", ""}};
    const auto check = [](const StartFacts& facts, std::string_view pattern, bool is_as_meant = false) {
        const auto diagnosis = diagnose_start(facts);
        INFO(diagnosis.cause, ". ", diagnosis.fix);
        CHECK(matches(diagnosis.cause + ". " + diagnosis.fix, pattern));
        CHECK(diagnosis.is_as_meant == is_as_meant);
    };
    check(start_with(0, {bridge}), "no CUDA driver*shows no GPU. ", true);
    check(start_with(0, {bus}), "no CUDA driver*although this machine has a GPU*");
    check(start_with(100, {}), "no GPU: the CUDA driver is installed*", true);
    check(start_with(100, {bus}),
          "*cannot open /dev/nvidiactl, /dev/nvidia-uvm and /dev/nvidia0. Load the kernel module*");
    check(start_with(100, {bus, module}), "*cannot open /dev/nvidiactl*. Start a container*");
    check(start_with(34, {}), "the toolkit's stub, /usr/lib/libcuda.so.1, was loaded*");
    check(start_with(999, {module, nodes}), "the CUDA driver does not start*CUDA_ERROR_UNKNOWN*");
    check(start_with(100, {{{"dev/dxg", ""}}}), "*See what nvidia-smi says.");

    auto facts = start_with(803, {module, nodes});
    facts.library_release = "580.95.05";
    check(facts, "the kernel module is 550.54.15, but the driver's library, *, is 580.95.05*reboot*");
    facts.error = {error::no_device};
    facts.visible_devices = "2";
    check(facts, "*CUDA_VISIBLE_DEVICES='2' hides every GPU*shows 1 GPU.");
    facts.visible_devices = "";
    check(facts, "*hides every GPU*", true);
    facts.driver_version = 12040;
    facts.runtime_version = 12080;
    check(facts, "*hides every GPU*", true);
    facts.runtime_version = 13000;
    check(facts, "the driver is for CUDA 12.4, and the program's runtime is for CUDA 13*");
}

}  // namespace
}  // namespace launchcheck
