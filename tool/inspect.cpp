#include <unistd.h>

#include "binary/core_dump.h"
#include "check/coverage.h"
#include "commands.h"
#include "device_choice.h"
#include "json/documents.h"
#include "kernel_listing.h"
#include "process/output.h"
#include "report/pages/inspection_text.h"
#include "reporting.h"
#include "rules/dumps.h"
#include "rules/images.h"

namespace launchcheck {
namespace {

void judge_on(const DeviceSheet& sheet, const std::vector<Module>& modules, InspectedFile& file,
              std::vector<Finding>& findings) {
    const auto newest_ptx = sheet.driver ? parse_ptx_version(sheet.driver->newest_ptx) : std::nullopt;
    auto [verdict, left_out] = coverage_of(modules, sheet.compute_capability, newest_ptx);
    verdict.device = to_text(Device{sheet.name, sheet.index, sheet.compute_capability});
    file.verdicts.push_back(verdict);
    if (verdict.runs != Runs::not_at_all) return;
    findings.push_back(
        image_finding({file.path, holdings_of(left_out), sheet.compute_capability, verdict.device, newest_ptx}, {}));
    if (verdict.modules_left_out == verdict.modules) return;
    findings.back().notes.push_back(
        text("That is so for {} of its {} modules.", verdict.modules_left_out, verdict.modules));
}

void inspect_file(const std::string& path, const InspectOptions& options, const std::vector<DeviceSheet>& sheets,
                  Inspection& inspection) {
    const MappedFile mapped{path};
    if (is_core_dump(mapped.bytes()))
        return inspection.findings.push_back(dump_finding(read_core_dump(mapped.bytes())));
    const auto modules = modules_of(mapped.bytes());
    const auto with_kernels = modules_with_kernels(modules);
    if (with_kernels.empty() && !sheets.empty())
        throw InputError{"its modules hold no kernels, so there is nothing to judge"};
    InspectedFile file{path, holdings_of(with_kernels.empty() ? modules : with_kernels)};
    for (const auto& sheet : sheets) judge_on(sheet, with_kernels, file, inspection.findings);
    mapped.release(mapped.bytes());
    if (sheets.empty() || options.kernel)
        file.kernels = listed_kernels(mapped, with_kernels, options.kernel.value_or(""));
    inspection.files.push_back(std::move(file));
}

}  // namespace

int inspect_command(const InspectOptions& options) {
    const auto settings = parse_settings(options.common);
    std::vector<DeviceSheet> sheets;
    for (const auto& typed : options.devices) std::ranges::copy(chosen_sheets(typed), std::back_inserter(sheets));

    // One bad file does not cost the answers for the others.
    Inspection inspection;
    std::size_t refused = 0;
    for (const auto& path : options.files) {
        try {
            inspect_file(path, options, sheets, inspection);
        } catch (const InputError& error) {
            complain(text("{}: {}", path, error.what()));
            ++refused;
        }
    }
    if (refused < options.files.size()) {
        deliver(settings, STDOUT_FILENO, [&](const Format& format, const Backdrop& backdrop) {
            if (format.is_text()) return inspection_text(inspection, backdrop.colour);
            return format.is_json() ? to_json(inspection, backdrop.root.to_relative())
                                    : format.render({.findings = inspection.findings}, backdrop);
        });
    }
    if (refused > 0) return exit_status::bad_input;
    return inspection.findings.empty() ? exit_status::clean : exit_status::findings;
}

}  // namespace launchcheck
