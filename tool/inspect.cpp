#include <unistd.h>

#include "binary/core_dump.h"
#include "check/coverage.h"
#include "commands.h"
#include "device_choice.h"
#include "file_search.h"
#include "json/documents.h"
#include "kernel_listing.h"
#include "progress.h"
#include "report/pages/inspection_text.h"
#include "reporting.h"
#include "results/source.h"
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

void inspect_file(const std::string& path, const MappedFile& mapped, const InspectOptions& options,
                  const std::vector<DeviceSheet>& sheets, Inspection& inspection) {
    if (is_core_dump(mapped.bytes())) {
        for (const auto& finding : dump_findings(read_core_dump(mapped.bytes())))
            quote_source(inspection.findings.emplace_back(finding));
        return;
    }
    const auto modules = modules_of(mapped.bytes());
    const auto with_kernels = modules_with_kernels(modules);
    if (with_kernels.empty() && !sheets.empty())
        throw NoCudaCode{"its modules hold no kernels, so there is nothing to judge"};
    InspectedFile file{path, holdings_of(with_kernels.empty() ? modules : with_kernels)};
    for (const auto& sheet : sheets) judge_on(sheet, with_kernels, file, inspection.findings);
    mapped.release(mapped.bytes());
    if (sheets.empty() || options.kernel)
        file.kernels = listed_kernels(mapped, with_kernels, options.kernel.value_or(""));
    inspection.files.push_back(std::move(file));
}

Report as_report(const Inspection& inspection) {
    Report report{.findings = inspection.findings};
    for (const auto& file : inspection.files) {
        if (std::ranges::count(file.verdicts, Runs::unknown, &DeviceVerdict::runs) > 0)
            report.blind_spots.push_back(
                text("{} holds code that we cannot read, so where it runs is unknown", file.path));
    }
    return report;
}

}  // namespace

int inspect_command(const InspectOptions& options) {
    const auto settings = parse_settings(options.common);
    std::vector<DeviceSheet> sheets;
    for (const auto& typed : options.devices) std::ranges::copy(chosen_sheets(typed), std::back_inserter(sheets));

    Inspection inspection;
    std::size_t answered = 0;
    std::size_t refused = 0;
    std::string nothing_to_judge = "no file there holds CUDA code";
    std::optional<Progress> progress{"looking for files"};
    FileSearch search;
    search.on_file = [&](const std::string& name, const MappedFile& file, bool is_named) {
        progress->set(text("{} with CUDA code so far, reading {}", counted(answered, "file"), name));
        try {
            inspect_file(name, file, options, sheets, inspection);
            ++answered;
        } catch (const NoCudaCode& error) {
            if (is_named) inspection.files.push_back({name});
            if (is_named && options.files.size() == 1) nothing_to_judge = error.what();
        }
    };
    // One bad file does not cost the answers for the others.
    search.on_error = [&](const std::string& name, const InputError& error) {
        progress->complain(text("{}: {}", name, error.what()));
        ++refused;
    };
    for (const auto& path : options.files) search.visit(path);
    progress.reset();
    // A gate must not pass for want of anything to judge.
    if (answered + refused == 0) throw InputError{text("{}: {}", listed(options.files), nothing_to_judge)};
    if (answered > 0) {
        deliver(settings, STDOUT_FILENO, [&](const Format& format, const Backdrop& backdrop) {
            if (format.is_text()) return inspection_text(inspection, options.kernel.has_value(), backdrop.colour);
            return format.is_json() ? to_json(inspection, backdrop.root.to_relative())
                                    : format.render(as_report(inspection), backdrop);
        });
    }
    if (refused > 0) return exit_status::bad_input;
    return inspection.findings.empty() ? exit_status::clean : exit_status::findings;
}

}  // namespace launchcheck
