#include "report/pages/device_text.h"

#include <algorithm>
#include <cmath>

#include "report/page.h"

namespace launchcheck {
namespace {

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
