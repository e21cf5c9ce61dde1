#include <unistd.h>

#include "commands.h"
#include "device_choice.h"
#include "json/documents.h"
#include "probes/probes.h"
#include "process/output.h"
#include "report/pages/device_text.h"
#include "reporting.h"

namespace launchcheck {
namespace {

// One line on a terminal, written over and over and gone at the end.
class Progress {
public:
    explicit Progress(std::size_t total) : total_{total} {}
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() { show(""); }

    void step(std::string_view label) { show(text("probing {} of {}: {}", ++done_, total_, label)); }

private:
    static void show(const std::string& line) {
        if (isatty(STDERR_FILENO) != 0) write_all(STDERR_FILENO, "\r\033[K" + line);
    }

    std::size_t total_;
    std::size_t done_ = 0;
};

DeviceSheet probed(const DeviceSheet& claims, const std::vector<std::string>& names) {
    Progress progress{names.size()};
    return probe_device(claims, names, [&](std::string_view label) { progress.step(label); });
}

}  // namespace

int probe_command(const ProbeOptions& options) {
    const auto settings = parse_plain_settings(options.common);
    const auto names = picked_probes(options.only);
    if (!is_index(options.device)) {
        throw InputError{
            text("probes run on a GPU of this machine, so --device takes its index, not '{}'", options.device)};
    }
    const auto sheet = probed(chosen_sheets(options.device).front(), names);
    deliver(settings, STDOUT_FILENO, [&](const Format& format, const Backdrop& backdrop) {
        return format.is_json() ? to_json(std::vector{sheet}) : probes_text(sheet, backdrop.colour);
    });
    return exit_status::clean;
}

}  // namespace launchcheck
