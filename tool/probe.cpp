#include <unistd.h>

#include "commands.h"
#include "device_choice.h"
#include "json/documents.h"
#include "probes/probes.h"
#include "progress.h"
#include "report/pages/device_text.h"
#include "reporting.h"

namespace launchcheck {
namespace {

DeviceSheet probed(const DeviceSheet& claims, const std::vector<std::string>& names) {
    Progress progress{"starting the GPU"};
    std::size_t begun = 0;
    return probe_device(claims, names, [&](std::string_view label) {
        progress.set(format("probing {} of {}: {}", ++begun, names.size(), label));
    });
}

}  // namespace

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
