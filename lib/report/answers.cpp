#include "report/answers.h"

#include <cmath>
#include <unordered_map>

#include "model/symbol.h"
#include "report/formats/text.h"
#include "report/page.h"

namespace launchcheck {
namespace {

void add_occurrences(Page& page, const std::optional<Occurrences>& seen) {
    if (!seen) return;
    page.line(style::margin, "  --> ",
              format("line {}{}", seen->first_line, seen->count == 1 ? "" : format(", and {} more", seen->count - 1)));
    page.line(style::margin, "   | ", seen->excerpt);
}

void add_message(Page& page, const ExplainedMessage& message) {
    page.headline(style::bad, format("From {}", message.source), message.name);
    add_occurrences(page, message.occurrences);
    page.paragraph(style::margin, "   = ", message.meaning);
    for (const auto& note : message.notes) page.paragraph(style::margin, "   = ", note);
    if (!message.next_command.empty()) page.line(style::good, "next: ", message.next_command);
    page.blank_line();
}

void add_error(Page& page, const ExplainedError& error) {
    const auto also =
        error.runtime_name.empty() || error.runtime_name == error.name ? "" : format(", {}", error.runtime_name);
    page.headline(style::bad, format("{}{} ({})", error.name, also, error.code),
                  error.cuda_text.empty() ? "it has no text" : format("\"{}\"", error.cuda_text));
    add_occurrences(page, error.occurrences);
    const auto note = [&](std::string_view sentence) { page.paragraph(style::margin, "   = ", sentence); };
    if (error.by_old_number)
        note(format("The runtime gave it the number {} up to CUDA 10.0.", error.old_code.value_or(0)));
    if (error.ambiguous) {
        note(error.by_old_number ? "That number is ambiguous: this is its meaning only for so old a runtime."
                                 : "That number is ambiguous: this is its meaning for the driver, and for the runtime "
                                   "from CUDA 10.1 on.");
    }
    note(error.meaning);
    if (error.context_lost) {
        note(
            "The context is lost: every later call fails in the same way, until the process ends. The call that "
            "returned this is usually only the messenger for an earlier kernel.");
    } else if (!error.causes.empty()) {
        note("The context is not lost: later calls can succeed.");
    }
    if (!error.causes.empty()) note("Likely causes, in order:");
    for (std::size_t i = 0; i < error.causes.size(); ++i) {
        const auto& [cause, rule] = error.causes[i];
        page.paragraph(style::margin, format("     {}. ", i + 1),
                       rule.empty() ? std::string{cause} : format("{} [{}]", cause, rule));
    }
    if (!error.next_command.empty()) page.line(style::good, "next: ", error.next_command);
    page.blank_line();
}

void add_example(Page& page, const std::vector<std::string>& lines) {
    if (lines.empty()) return;
    page.blank_line();
    for (const auto& line : lines) {
        if (line.empty()) {
            page.blank_line();
        } else {
            page.line(line.front() == '+' ? style::good : style::bad, format("   {} ", line.front()), line.substr(1));
        }
    }
    page.blank_line();
}

std::string cell(const std::optional<std::uint32_t>& number) { return number ? std::to_string(*number) : "-"; }

std::string bounds(const Kernel& kernel) {
    const auto block = kernel.required_block;
    return block ? format("={}x{}x{}", block->x, block->y, block->z) : cell(kernel.launch_bounds);
}

// The columns have fixed widths, so that a library's many kernels take one pass.
void add_kernels(Page& page, const std::vector<ListedKernel>& kernels) {
    const auto row = [](const auto&... cells) { return format("  {:12} {:>9} {:>7} {:>7} {:>10} {:>9}  ", cells...); };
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

void add_summary(Page& page, const std::vector<ListedKernel>& kernels) {
    struct Most {
        std::size_t kernels = 0;
        std::optional<std::uint32_t> registers, shared, local;
    };
    std::map<Target, Most> by_target;
    for (const auto& [kernel, target, largest_block] : kernels) {
        auto& most = by_target[target];
        most = {most.kernels + 1, std::max(most.registers, kernel.registers),
                std::max(most.shared, kernel.static_shared), std::max(most.local, kernel.local)};
    }
    std::vector<std::vector<std::string>> rows{
        {"Architecture", "Kernels", "Most registers", "Most shared", "Most local"}};
    for (const auto& [target, most] : by_target)
        rows.push_back({target.architecture(), std::to_string(most.kernels), cell(most.registers), cell(most.shared),
                        cell(most.local)});
    page.table(rows, true);
    page.plain_line("  --kernel NAME lists some of them, and --kernel '*' all.");
}

std::string support_text(const DeviceSupport& support) {
    constexpr std::array words{"runs natively", "runs by JIT, which takes time at the first start", "does not run",
                               "unknown, since it holds code that we cannot read"};
    std::string result = words.at(static_cast<std::size_t>(support.runs));
    if (support.modules_left_out == 0 || support.modules_left_out == support.modules) return result;
    return format("{}; {} of its {} modules are for other GPUs", result, support.modules_left_out, support.modules);
}

void add_file(Page& page, const InspectedFile& file, bool lists_all) {
    constexpr std::size_t most_listed = 200;  // A few screens. A library may have tens of thousands.
    std::vector<std::string> held;
    bool is_readable = true;
    for (const auto& [target, code] : file.holdings) {
        is_readable = is_readable && target.is_readable();
        held.push_back(code.ptx_version       ? format("{} (PTX {})", target.architecture(), code.ptx_version->name())
                       : target.is_readable() ? target.architecture()
                                              : target.name());
    }
    page.headline(style::bold, printable(file.path), held.empty() ? "no CUDA code" : joined(held, ", "));
    for (const auto& support : file.devices) {
        page.line(support.runs == Runs::not_at_all ? style::bad : style::good,
                  format("  {}: ", printable(support.device)), support_text(support));
    }
    if (file.kernels && !is_readable) page.plain_line("  Only the kernels of machine code and PTX can be listed.");
    if (file.kernels && file.kernels->empty()) {
        if (is_readable) page.plain_line("  No kernels.");
    } else if (file.kernels && !lists_all && file.kernels->size() > most_listed) {
        add_summary(page, *file.kernels);
    } else if (file.kernels) {
        add_kernels(page, *file.kernels);
    }
    page.blank_line();
}

using Rows = std::vector<std::vector<std::string>>;

constexpr std::string_view asterisk = " *";  // After a value that was filled in from the architecture.

std::string title_of(const DeviceSheet& sheet) {
    return to_text(Device{sheet.name, sheet.index, sheet.compute_capability});
}

// Without the asterisk.
std::string value_text(const DeviceSheet& sheet, const LimitRow& row) {
    if (row.limit == Limit::non_portable_cluster_blocks && sheet.number(Limit::portable_cluster_blocks) == 0U)
        return "none";
    const auto found = sheet.limits.find(row.limit);
    if (found == sheet.limits.end()) return "unknown";
    const auto value = found->second.value;
    if (row.limit == Limit::portable_cluster_blocks && value.x == 0) return "none";
    switch (row.kind) {
        case LimitRow::Kind::size:
            return to_text(value);
        case LimitRow::Kind::flag:
            return value.x != 0 ? "yes" : "no";
        case LimitRow::Kind::bytes:
            return format("{} bytes", value.x);
        case LimitRow::Kind::count:
            break;
    }
    return format("{}", value.x);
}

std::string marked_value(const DeviceSheet& sheet, const LimitRow& row) {
    const auto found = sheet.limits.find(row.limit);
    return value_text(sheet, row)
        .append(found != sheet.limits.end() && found->second.from_architecture ? asterisk : "");
}

std::string in_practice(const DeviceSheet& sheet, Limit limit) {
    const auto value = sheet.number(limit).value_or(0);
    if (value == 0) return "";
    switch (limit) {
        case Limit::max_threads_per_block:
            return format("x * y * z; the largest square is {0} x {0}", static_cast<int>(std::sqrt(value)));
        case Limit::max_block:
            return "each side by itself";
        case Limit::max_grid:
            return value > sheet.limits.at(limit).value.y ? "put the long axis on x" : "";
        case Limit::shared_per_block:
            return format("static and dynamic together: {} floats", value / sizeof(float));
        case Limit::shared_per_block_opt_in:
            return value > sheet.number(Limit::shared_per_block) ? "dynamic only, after cudaFuncSetAttribute"
                                                                 : "an opt-in gains nothing";
        case Limit::shared_per_sm:
            return "divided among the blocks that run at once";
        case Limit::reserved_shared_per_block:
            return "the driver adds it to each block";
        case Limit::local_per_thread:
            return "reserved for every thread that the GPU can hold";
        case Limit::parameter_bytes:
            return value > 4096 ? "over 4096 needs CUDA 12.1" : "";
        case Limit::portable_cluster_blocks:
            return "blocks; it must divide the grid";
        case Limit::non_portable_cluster_blocks:
            return "blocks, after cudaFuncSetAttribute";
        case Limit::cooperative_launch:
            return "the whole grid must run at once";
        case Limit::max_threads_per_sm:
            if (const auto count = sheet.number(Limit::multiprocessors)) {
                return format("{} run at once on the whole GPU", std::uint64_t{value} * *count);
            }
            return "";
        case Limit::watchdog:
            return "a kernel that runs for seconds is ended";
        default:
            return "";
    }
}

Rows driver_rows(const std::optional<DriverFacts>& driver) {
    const auto known = [&](const std::string& value) { return driver && !value.empty() ? value : "unknown"; };
    const auto facts = driver.value_or(DriverFacts{});
    return {{"Driver for CUDA", known(facts.cuda_version)},
            {"Newest PTX", known(facts.newest_ptx)},
            {"Compute mode", known(facts.compute_mode)},
            {"MIG", known(facts.mig ? "yes" : "no")}};
}

void add_table(Page& page, const Rows& table, bool has_heading) {
    page.table(table, has_heading);
    for (const auto& row : table) {
        if (std::ranges::none_of(row, [](const std::string& cell) { return cell.ends_with(asterisk); })) continue;
        return page.line(style::margin, "  * ", "filled in from the architecture");
    }
}

}  // namespace

std::string explained_text(const Explained& explained, bool colour) {
    Page page{colour};
    for (const auto& error : explained.errors) add_error(page, error);
    for (const auto& message : explained.messages) add_message(page, message);
    for (const auto& rule : explained.rules) {
        page.paragraph(style::of(rule.severity), format("{}[{}]: ", name_of(rule.severity), rule.id), rule.summary);
        if (explained.rules.size() > 1) continue;
        add_example(page, rule.example);
        for (const auto& paragraph : rule.details) page.paragraph(style::margin, "   = ", paragraph);
        page.line(style::good, "next: ", "launchcheck run PROGRAM");
        page.blank_line();
    }
    auto result = page.str();
    for (const auto& finding : explained.findings) result += finding_text(finding, colour);
    if (result.empty()) return "No CUDA error was found.\n";
    if (result.ends_with("\n\n")) result.pop_back();
    return result;
}

std::string inspection_text(const Inspection& inspection, bool lists_all, bool colour) {
    Page page{colour};
    for (const auto& file : inspection.files) add_file(page, file, lists_all);
    auto result = std::move(page).str();
    for (const auto& finding : inspection.findings) result += finding_text(finding, colour);
    if (!result.empty()) result.pop_back();
    Page remarks{colour};
    for (const auto& line : inspection.blind_spots) remarks.line(style::bold, "blind spot: ", line);
    for (const auto& line : inspection.unmet) remarks.line(style::bad, "not met: ", line);
    return result + remarks.str();
}

std::string device_text(const DeviceSheet& sheet, const std::vector<RegisterStep>& steps, bool colour) {
    Page page{colour};
    page.headline(style::bold, printable(title_of(sheet)), "compute capability " + to_text(sheet.compute_capability));
    Rows table;
    for (const auto& row : limit_rows)
        table.push_back({std::string{row.label}, marked_value(sheet, row), in_practice(sheet, row.limit)});
    if (sheet.driver) std::ranges::copy(driver_rows(sheet.driver), std::back_inserter(table));
    add_table(page, table, false);
    if (steps.empty()) return page.str();

    Rows by_registers{{"Registers a thread, up to"}, {"Largest block"}};
    for (const auto& step : steps) {
        by_registers[0].push_back(format("{:4}", step.registers));
        by_registers[1].push_back(format("{:4}", step.threads));
    }
    page.blank_line();
    page.table(by_registers, false);
    return page.str();
}

std::string comparison_text(const std::vector<DeviceSheet>& sheets, bool colour) {
    Rows table{{""}};
    for (const auto& sheet : sheets) table[0].push_back(title_of(sheet));
    const auto add_if_different = [&](std::string_view label, auto plain, auto shown) {
        if (std::ranges::all_of(sheets, [&](const auto& sheet) { return plain(sheet) == plain(sheets[0]); })) return;
        table.push_back({std::string{label}});
        for (const auto& sheet : sheets) table.back().push_back(shown(sheet));
    };
    const auto capability = [](const DeviceSheet& sheet) { return to_text(sheet.compute_capability); };
    add_if_different("Compute capability", capability, capability);
    for (const auto& row : limit_rows) {
        add_if_different(
            row.label, [&](const auto& sheet) { return value_text(sheet, row); },
            [&](const auto& sheet) { return marked_value(sheet, row); });
    }
    const auto labels = driver_rows({});
    for (std::size_t i = 0; i < labels.size(); ++i) {
        const auto fact = [&](const DeviceSheet& sheet) { return driver_rows(sheet.driver)[i][1]; };
        add_if_different(labels[i][0], fact, fact);
    }
    Page page{colour};
    add_table(page, table, true);
    page.line(style::bold, "",
              table.size() == 1 ? "They do not differ in any limit." : "All other limits are the same.");
    return page.str();
}

std::string probes_text(const DeviceSheet& sheet, bool colour) {
    Rows table{{"Limit", "Claimed", "Proved", "One step past it"}};
    std::vector<std::string> differing;
    for (const auto& probe : sheet.probes) {
        const auto claimed =
            probe.claimed ? format("{}{}", *probe.claimed, probe.claim_from_architecture ? asterisk : "") : "-";
        const auto found = !probe.found ? "-" : format("{}{}", *probe.found, probe.is_exact() ? "" : " or more");
        table.push_back({probe.label, claimed, found, probe.past_limit.empty() ? probe.note : probe.past_limit});
        if (probe.claimed && (probe.found > probe.claimed || (probe.is_exact() && probe.found < probe.claimed))) {
            differing.push_back(probe.name);
        }
    }
    Page page{colour};
    page.headline(style::bold, printable(title_of(sheet)), "limits found by launching kernels");
    add_table(page, table, true);
    page.paragraph(style::bold, "launchcheck: ",
                   differing.empty() ? "no limit differs from its claim."
                                     : format("the limit differs from the claim for {}.", listed(differing)));
    return page.str();
}

}  // namespace launchcheck
