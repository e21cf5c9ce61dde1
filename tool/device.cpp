// What a DEVICE on the command line stands for, and the commands `device` and `probe`, which show a GPU's limits.

#include <unistd.h>

#include <climits>

#include "commands.h"
#include "devices/built_in.h"
#include "devices/stored_device.h"
#include "driver/queries.h"
#include "limits/occupancy.h"
#include "probes/probes.h"
#include "progress.h"
#include "report/answers.h"

namespace launchcheck {
namespace {

DeviceSheet completed(DeviceSheet sheet) {
    fill_from_architecture(sheet);
    const auto device = built_in_device(sheet.compute_capability);
    if (const auto blocks = device ? non_portable_cluster_blocks(*device) : std::nullopt) {
        sheet.limits.try_emplace(Limit::non_portable_cluster_blocks, LimitValue{{*blocks}, true});
    }
    return sheet;
}

Driver driver_or_advice() {
    try {
        return start_driver();
    } catch (const InputError& error) {
        throw InputError{
            format("{} Without a GPU you can still use 'explain', and give 'check' or 'device' a DEVICE such as sm_86",
                   error.what())};
    }
}

// Every GPU that this machine's driver shows.
std::vector<DeviceSheet> live_sheets() {
    const auto driver = driver_or_advice();
    std::vector<DeviceSheet> sheets(driver.device_count.ask<int>().value_or(0));
    for (std::size_t i = 0; i < sheets.size(); ++i) sheets[i] = completed(live_sheet(driver, static_cast<int>(i)));
    return sheets;
}

std::vector<RegisterStep> register_steps(const DeviceSheet& sheet) {
    constexpr std::uint32_t most_that_code_can_name = 255;
    const auto threads = sheet.number(Limit::max_threads_per_block);
    const auto per_block = sheet.number(Limit::registers_per_block);
    if (!threads || !per_block) return {};
    const Device device{.compute_capability = sheet.compute_capability,
                        .max_threads_per_block = *threads,
                        .registers_per_block = per_block};
    const auto most =
        std::min(sheet.number(Limit::registers_per_thread).value_or(most_that_code_can_name), most_that_code_can_name);
    std::vector<RegisterStep> steps;
    for (std::uint32_t registers = 1; registers <= most; ++registers) {
        const auto block = largest_block_for_registers(device, registers);
        if (steps.empty() || steps.back().threads != block) steps.push_back({registers, block});
        steps.back().registers = registers;
    }
    return steps;
}

DeviceSheet probed(const DeviceSheet& claims, const std::vector<std::string>& names) {
    Progress progress{"starting the GPU"};
    std::size_t begun = 0;
    return probe_device(claims, names, [&](std::string_view label) {
        progress.set(format("probing {} of {}: {}", ++begun, names.size(), label));
    });
}

}  // namespace

std::vector<DeviceSheet> chosen_sheets(const std::string& typed) {
    const auto index = [&] { return static_cast<int>(parse_number("a GPU's index", typed, 0, INT_MAX)); };
    auto sheets = is_index(typed) ? std::vector{live_sheet(driver_or_advice(), index())} : stored_sheets(typed);
    std::ranges::transform(sheets, sheets.begin(), completed);
    return sheets;
}

Device chosen_device(const std::string& typed) {
    return is_index(typed) ? device_of(chosen_sheets(typed).front()) : stored_device(typed);
}

int device_command(const DeviceOptions& options) {
    const auto settings = parse_plain_settings(options.common);
    auto sheets = options.devices.empty() ? live_sheets() : std::vector<DeviceSheet>{};
    for (const auto& typed : options.devices) std::ranges::copy(chosen_sheets(typed), std::back_inserter(sheets));

    deliver(settings, STDOUT_FILENO, [&](const Format& printer, const Backdrop& backdrop) {
        if (printer.is_json()) return to_json(sheets);
        if (options.devices.size() > 1) return comparison_text(sheets, backdrop.colour);
        std::vector<std::string> screens;
        for (const auto& sheet : sheets) {
            screens.push_back(device_text(sheet, register_steps(sheet), backdrop.colour));
            if (!sheet.probes.empty()) screens.push_back(probes_text(sheet, backdrop.colour));
        }
        return joined(screens, "\n");
    });
    return exit_status::clean;
}

int probe_command(const ProbeOptions& options) {
    const auto settings = parse_plain_settings(options.common);
    const auto names = picked_probes(options.only);
    if (!is_index(options.device)) {
        throw InputError{
            format("probes run on a GPU of this machine, so --device takes its index, not '{}'", options.device)};
    }
    const auto sheet = probed(chosen_sheets(options.device).front(), names);
    deliver(settings, STDOUT_FILENO, [&](const Format& printer, const Backdrop& backdrop) {
        return printer.is_json() ? to_json(std::vector{sheet}) : probes_text(sheet, backdrop.colour);
    });
    return exit_status::clean;
}

}  // namespace launchcheck
