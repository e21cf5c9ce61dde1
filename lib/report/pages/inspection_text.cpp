#include "report/pages/inspection_text.h"

#include <unordered_map>

#include "model/symbol.h"
#include "report/formats/text.h"
#include "report/page.h"
#include "results/paths.h"

namespace launchcheck {
namespace {

std::string cell(const std::optional<std::uint32_t>& number) { return number ? std::to_string(*number) : "-"; }

std::string bounds(const Kernel& kernel) {
    const auto block = kernel.required_block;
    return block ? text("={}x{}x{}", block->x, block->y, block->z) : cell(kernel.launch_bounds);
}

// The columns have fixed widths, so that a library's many kernels take one pass.
void add_kernels(Page& page, const std::vector<ListedKernel>& kernels) {
    const auto row = [](const auto&... cells) { return text("  {:12} {:>9} {:>7} {:>7} {:>10} {:>9}  ", cells...); };
    page.line(style::bold, row("Architecture", "Registers", "Shared", "Local", "Bounds", "Max block") + "Kernel", "");
    std::unordered_map<std::string_view, std::string> names;  // A kernel comes once for each architecture.
    for (const auto& [kernel, target, largest_block] : kernels) {
        auto& name = names[kernel.symbol];
        if (name.empty()) name = demangled(kernel.symbol);
        page.plain_line(row(target.architecture(), cell(kernel.registers), cell(kernel.static_shared),
                            cell(kernel.local), bounds(kernel), cell(largest_block)) +
                        name);
    }
}

std::string verdict_text(const DeviceVerdict& verdict) {
    constexpr std::array words{"runs natively", "runs by JIT, which takes time at the first start", "does not run"};
    std::string result = words.at(static_cast<std::size_t>(verdict.runs));
    if (verdict.modules_left_out == 0 || verdict.modules_left_out == verdict.modules) return result;
    return text("{}; {} of its {} modules are for other GPUs", result, verdict.modules_left_out, verdict.modules);
}

void add_file(Page& page, const InspectedFile& file) {
    std::vector<std::string> held;
    for (const auto& [target, code] : file.holdings) {
        held.push_back(code.ptx_version ? text("{} (PTX {})", target.architecture(), code.ptx_version->name())
                                        : target.architecture());
    }
    page.headline(style::bold, printable(file.path), held.empty() ? "no code" : joined(held, ", "));
    for (const auto& verdict : file.verdicts) {
        page.line(verdict.runs == Runs::not_at_all ? style::by_severity.back() : style::good,
                  text("  {}: ", printable(verdict.device)), verdict_text(verdict));
    }
    if (file.kernels && file.kernels->empty()) page.plain_line("  No kernels.");
    if (file.kernels && !file.kernels->empty()) add_kernels(page, *file.kernels);
    page.blank_line();
}

}  // namespace

std::string inspection_text(const Inspection& inspection, bool colour) {
    Page page{colour};
    for (const auto& file : inspection.files) add_file(page, file);
    auto result = std::move(page).str();
    for (const auto& finding : inspection.findings) result += finding_text(finding, colour);
    if (!result.empty()) result.pop_back();
    return result;
}

}  // namespace launchcheck
