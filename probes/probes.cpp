#include "probes/probes.h"

#include <algorithm>

#include "errors/errors.h"
#include "model/input.h"
#include "model/text.h"
#include "probes/kernels.h"
#include "probes/worker.h"

namespace launchcheck {
namespace {

using Kind = ProbeKernel::Kind;

struct Bench {
    const DeviceSheet& claims;
    Worker& worker;
};

struct SearchPlan {
    std::function<Trial(std::uint32_t)> trial;
    std::optional<std::uint32_t> claimed;  // In place of the sheet's.
    std::uint32_t least = 1;
    std::uint32_t most = 1 << 20;
    std::string note = "the search ends there";  // Why it ends at `most`. With no `trial`, why it does not run.
    std::string label;
};

struct Probe {
    std::string_view name;
    std::string_view label;
    std::optional<Limit> limit;
    Axis axis;
    SearchPlan (*plan)(const Bench&, const Probe&);
    std::uint32_t variant = 0;
};

Dim3 along(Axis axis, std::uint32_t length) {
    Dim3 size;
    size[axis] = length;
    return size;
}

template <Kind Of>
Trial trial_of_size(std::uint32_t bytes) {
    return {{Of, bytes}};
}

// In rows, so that the limit on x does not stand in for the one on threads.
SearchPlan plan_threads(const Bench& /*bench*/, const Probe& /*probe*/) {
    return {[](std::uint32_t threads) {
        const auto rows = to_dimension(divide_up(threads, 512));
        return Trial{.block = {to_dimension(divide_up(threads, rows)), rows}};
    }};
}

SearchPlan plan_block(const Bench& /*bench*/, const Probe& probe) {
    return {[axis = probe.axis](std::uint32_t length) { return Trial{.block = along(axis, length)}; }};
}

// Two billion blocks take seconds, so the pace of a smaller grid decides how far the search may go.
SearchPlan plan_grid(const Bench& bench, const Probe& probe) {
    SearchPlan plan{[axis = probe.axis](std::uint32_t length) { return Trial{.grid = along(axis, length)}; }};
    const bool has_watchdog = bench.claims.number(Limit::watchdog) != 0U;
    const double allowed_seconds = has_watchdog ? 0.5 : 20;
    const Trial sample{.grid = {4096, 4096}};
    const auto pace = bench.worker.attempt(sample);
    const double blocks =
        pace.proved ? allowed_seconds / pace.seconds * static_cast<double>(sample.grid.volume()) : plan.most;
    plan.most = to_dimension(static_cast<std::uint64_t>(std::min(blocks, 1e18)));
    plan.note = has_watchdog                             ? "more could trip the watchdog"
                : plan.most == to_dimension(uncountable) ? plan.note
                                                         : "more would take too long";
    return plan;
}

SearchPlan plan_static_shared(const Bench& /*bench*/, const Probe& /*probe*/) {
    return {trial_of_size<Kind::static_shared>};
}

SearchPlan plan_dynamic_shared(const Bench& /*bench*/, const Probe& probe) {
    return {[opts_in = probe.variant](std::uint32_t bytes) {
        return Trial{.kernel = {Kind::dynamic_shared, opts_in}, .shared = bytes, .opts_in = opts_in != 0};
    }};
}

SearchPlan plan_registers(const Bench& bench, const Probe& probe) {
    const ProbeKernel kernel{Kind::registers, probe.variant};
    const auto first = bench.worker.attempt({kernel});
    if (first.registers == 0) return {.note = "its kernel did not load"};
    // The compiler has the last word on the count.
    return {.trial = [=](std::uint32_t threads) { return Trial{.kernel = kernel, .block = {threads}}; },
            .claimed = first.max_threads,
            .label = format("Block at {} registers", first.registers)};
}

SearchPlan plan_parameters(const Bench& /*bench*/, const Probe& /*probe*/) {
    return {.trial = trial_of_size<Kind::parameters>, .least = fixed_parameter_bytes + 1};
}

// The driver reserves local memory for every thread that the GPU can hold, whatever the launch.
SearchPlan plan_local(const Bench& bench, const Probe& /*probe*/) {
    const auto threads = std::uint64_t{bench.claims.number(Limit::multiprocessors).value()} *
                         bench.claims.number(Limit::max_threads_per_sm).value();
    const auto share = bench.worker.attempt({}).free_memory / 4 / threads;
    return {.trial = trial_of_size<Kind::local>,
            .most = to_dimension(std::min<std::uint64_t>(share, SearchPlan{}.most) / 16 * 16),
            .note = "more would take over a quarter of free memory"};
}

SearchPlan plan_cluster(const Bench& bench, const Probe& probe) {
    if (bench.claims.number(Limit::portable_cluster_blocks) == 0U) return {.note = "this GPU has no clusters"};
    const auto trial = [kernel = ProbeKernel{Kind::cluster, probe.variant}](std::uint32_t blocks) {
        return Trial{kernel, {blocks}, {warp_size}};
    };
    const auto claimed = bench.worker.attempt(trial(1)).largest_cluster;
    return {trial, claimed > 0 ? std::optional{claimed} : std::nullopt};
}

SearchPlan plan_cooperative(const Bench& bench, const Probe& /*probe*/) {
    if (bench.claims.number(Limit::cooperative_launch) == 0U) return {.note = "this GPU has no cooperative launch"};
    const auto trial = [](std::uint32_t blocks) { return Trial{{Kind::cooperative}, {blocks}, {warp_size}}; };
    return {trial, bench.worker.attempt(trial(1)).blocks_per_sm * bench.claims.number(Limit::multiprocessors).value()};
}

// Local memory comes last, since its reserve stays with the context.
constexpr auto probes = std::to_array<Probe>({
    {"threads", "Threads per block", Limit::max_threads_per_block, Axis::x, plan_threads},
    {"block-x", "Block x", Limit::max_block, Axis::x, plan_block},
    {"block-y", "Block y", Limit::max_block, Axis::y, plan_block},
    {"block-z", "Block z", Limit::max_block, Axis::z, plan_block},
    {"grid-x", "Grid x", Limit::max_grid, Axis::x, plan_grid},
    {"grid-y", "Grid y", Limit::max_grid, Axis::y, plan_grid},
    {"grid-z", "Grid z", Limit::max_grid, Axis::z, plan_grid},
    {"shared-static", "Shared bytes, static", Limit::shared_per_block, Axis::x, plan_static_shared},
    {"shared-default", "Shared bytes, dynamic", Limit::shared_per_block, Axis::x, plan_dynamic_shared},
    {"shared-opt-in", "Shared bytes, opt-in", Limit::shared_per_block_opt_in, Axis::x, plan_dynamic_shared, 1},
    {"registers-64", "Block at 64 registers", {}, Axis::x, plan_registers, 64},
    {"registers-65", "Block at 65 registers", {}, Axis::x, plan_registers, 65},
    {"registers-80", "Block at 80 registers", {}, Axis::x, plan_registers, 80},
    {"registers-96", "Block at 96 registers", {}, Axis::x, plan_registers, 96},
    {"registers-104", "Block at 104 registers", {}, Axis::x, plan_registers, 104},
    {"registers-136", "Block at 136 registers", {}, Axis::x, plan_registers, 136},
    {"registers-200", "Block at 200 registers", {}, Axis::x, plan_registers, 200},
    {"parameters", "Parameter bytes", Limit::parameter_bytes, Axis::x, plan_parameters},
    {"cluster-portable", "Cluster blocks", Limit::portable_cluster_blocks, Axis::x, plan_cluster},
    {"cluster-non-portable", "Cluster blocks, non-portable", Limit::non_portable_cluster_blocks, Axis::x, plan_cluster,
     1},
    {"cooperative", "Cooperative blocks of 32", {}, Axis::x, plan_cooperative},
    {"local", "Local bytes a thread", Limit::local_per_thread, Axis::x, plan_local},
});

std::string failure_text(const TrialResult& outcome) {
    if (outcome.died) return "the process crashed or hung";
    return outcome.error != 0 ? error_name({outcome.error}) : "success, but the kernel left no proof";
}

ProbeResult run_probe(const Bench& bench, const Probe& probe) {
    const auto plan = probe.plan(bench, probe);
    ProbeResult result{std::string{probe.name}, plan.label.empty() ? std::string{probe.label} : plan.label,
                       plan.claimed};
    if (!plan.trial) {
        result.note = plan.note;
        return result;
    }
    if (!result.claimed && probe.limit && bench.claims.limits.contains(*probe.limit)) {
        const auto& stated = bench.claims.limits.at(*probe.limit);
        result.claimed = stated.value[probe.axis];
        result.claim_from_architecture = stated.from_architecture;
    }
    std::string failure;  // The search closes in, so the last failure is the nearest.
    result.found = find_largest(plan.least, plan.most, result.claimed.value_or(plan.least), [&](std::uint32_t value) {
        const auto outcome = bench.worker.attempt(plan.trial(value));
        if (!outcome.proved) failure = failure_text(outcome);
        return outcome.proved;
    });
    result.past_limit = failure;
    if (failure.empty()) result.note = plan.note;
    return result;
}

void replace_claim(DeviceSheet& sheet, const Probe& probe, const ProbeResult& result) {
    // A profile has one default limit on shared memory, and that is the dynamic one. The driver compiles larger static
    // arrays from PTX than nvcc does.
    if (!probe.limit || !result.is_exact() || probe.plan == plan_static_shared) return;
    auto& entry = sheet.limits[*probe.limit];
    entry.value[probe.axis] = *result.found;
    entry.from_architecture = false;
}

}  // namespace

std::optional<std::uint32_t> find_largest(std::uint32_t least, std::uint32_t most, std::uint32_t guess,
                                          const std::function<bool(std::uint32_t)>& works) {
    if (most < least) return std::nullopt;
    std::int64_t good = std::int64_t{least} - 1;
    std::int64_t bad = std::int64_t{most} + 1;
    const auto attempt = [&](std::int64_t value) {
        const bool worked = works(static_cast<std::uint32_t>(value));
        if (worked) {
            good = value;
        } else {
            bad = value;
        }
        return worked;
    };
    // Away from the guess in growing steps, until the limit lies between two values that were tried.
    const bool upwards = attempt(std::clamp(guess, least, most));
    for (std::int64_t step = 1; bad - good > 1; step *= 4) {
        if (attempt(upwards ? std::min(good + step, bad - 1) : std::max(bad - step, good + 1)) != upwards) break;
    }
    while (bad - good > 1) attempt(good + (bad - good) / 2);
    return good < least ? std::nullopt : std::optional{static_cast<std::uint32_t>(good)};
}

std::vector<std::string> picked_probes(const std::vector<std::string>& only) {
    const auto picks = [](const std::string& word, std::string_view name) {
        return name == word || name.starts_with(word + "-");
    };
    std::vector<std::string> all;
    std::vector<std::string> picked;
    for (const auto& probe : probes) {
        all.emplace_back(probe.name);
        if (only.empty() || std::ranges::any_of(only, [&](auto& word) { return picks(word, probe.name); }))
            picked.push_back(all.back());
    }
    for (const auto& word : only) {
        if (std::ranges::any_of(all, [&](auto& name) { return picks(word, name); })) continue;
        throw InputError{format("there is no probe '{}'; there are {}", word, listed(all))};
    }
    return picked;
}

DeviceSheet probe_device(const DeviceSheet& claims, const std::vector<std::string>& names,
                         const std::function<void(std::string_view)>& starting) {
    Worker worker{claims.index.value()};
    if (const auto smallest = worker.attempt({}); !smallest.proved) {
        throw InputError{format("not even one thread runs on GPU {}: {}", *claims.index, failure_text(smallest))};
    }
    auto sheet = claims;
    for (const auto& name : names) {
        const auto& probe = *std::ranges::find(probes, name, &Probe::name);
        starting(probe.label);
        sheet.probes.push_back(run_probe({claims, worker}, probe));
        replace_claim(sheet, probe, sheet.probes.back());
    }
    return sheet;
}

}  // namespace launchcheck
