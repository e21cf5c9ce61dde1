#include "results/counts.h"

#include <numeric>

#include "binary/bytes.h"

namespace launchcheck {
namespace {

using Series = CountsLayout::Series;

constexpr std::string_view counts_magic = "lccounts";
constexpr std::uint64_t word_bytes = 8;
static_assert(offsetof(Counts, layout) == 8 && sizeof(Series) == 64);
static_assert(std::ranges::all_of(total_fields, [](const TotalField& field) {
    return std::string_view{field.name}.size() < sizeof(Series::name);
}));

Series series_at(std::string_view name, std::uint64_t offset, std::uint64_t length = 1,
                 std::uint64_t stride = word_bytes) {
    Series series{{}, offset, length, stride};
    name.copy(series.name.data(), series.name.size());
    return series;
}

CountsLayout layout_of(const Counts& counts) {
    const auto offset = [&](const auto& member) {
        return reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(&counts);
    };
    CountsLayout layout{};
    counts_magic.copy(layout.magic.data(), layout.magic.size());
    const auto add = [&](const Series& series) { layout.series.at(layout.count++) = series; };
    for (const auto& [name, total] : total_fields)
        add(series_at(name, offset(counts.stripes[0].totals.*total), counts.stripes.size(), sizeof(Counts::Stripe)));
    add(series_at("work_logged", offset(counts.stripes[0].work_logged), counts.stripes.size(), sizeof(Counts::Stripe)));
    add(series_at("work_checked", offset(counts.work_checked)));
    add(series_at("has_finished", offset(counts.has_finished)));
    add(series_at("unrecorded", offset(counts.unrecorded)));
    add(series_at("unread_twins", offset(counts.unread_gpu_findings)));
    add(series_at("checks_under_way", offset(counts.checks_under_way)));
    add(series_at("checked_symbol", offset(counts.checked_symbol), counts.checked_symbol.size()));
    add(series_at("repeats", offset(counts.repeats), counts.repeats.size()));
    add(series_at("kernel_launches", offset(counts.kernel_launches), counts.kernel_launches.size()));
    return layout;
}

std::vector<Series> series_of_version_1() {
    return {series_at("refused", 8),
            series_at("mispredicted", 16),
            series_at("kernels_dry_run", 24),
            series_at("kernels_without_ptx", 32),
            series_at("dropped", 40),
            series_at("dropped_errors", 48),
            series_at("dropped_warnings", 56),
            series_at("also_on_judged", 64),
            series_at("also_on_partly_judged", 72),
            series_at("also_on_skipped", 80),
            series_at("unrecorded", 88),
            series_at("launches", 256, 256, 64),
            series_at("graph_nodes", 264, 256, 64),
            series_at("graph_replays", 272, 256, 64),
            series_at("repeats", 16640, 1000),
            series_at("kernel_launches", 24640, 4096)};
}

std::vector<Series> series_in(Bytes file) {
    constexpr std::uint64_t bytes_of_version_1 = 57408;
    const auto layout = file.from(offsetof(Counts, layout));
    if (!layout.view().starts_with(counts_magic)) {
        if (file.size() != bytes_of_version_1) throw InputError{"it holds no counts"};
        return series_of_version_1();
    }
    std::vector<Series> all;
    const auto count = layout.read<std::uint64_t>(offsetof(CountsLayout, count));
    while (all.size() < count)
        all.push_back(layout.read<Series>(offsetof(CountsLayout, series) + all.size() * sizeof(Series)));
    return all;
}

std::vector<std::uint64_t> values_of(std::string_view name, const std::vector<Series>& all, Bytes file) {
    const auto series = std::ranges::find(all, series_at(name, 0).name, &Series::name);
    if (series == all.end()) return {};
    if (series->stride < word_bytes || series->stride > file.size()) throw InputError{"its layout is damaged"};
    std::vector<std::uint64_t> values;
    while (values.size() < series->length)
        values.push_back(file.from(series->offset).read<std::uint64_t>(values.size() * series->stride));
    return values;
}

}  // namespace

Totals Counts::totals() {
    Totals sum;
    for (auto& stripe : stripes) {
        for (const auto& [name, total] : total_fields)
            sum.*total += std::atomic_ref{stripe.totals.*total}.load(std::memory_order_relaxed);
    }
    return sum;
}

void Counts::describe_layout() { layout = layout_of(*this); }

bool Counts::has_own_layout() const { return layout == layout_of(*this); }

CheckUnderWay::CheckUnderWay(Counts& counts, std::string_view symbol) : counts_{counts} {
    for (auto& word : counts.checked_symbol) {
        std::uint64_t letters = 0;
        symbol.remove_prefix(symbol.copy(reinterpret_cast<char*>(&letters), sizeof letters));
        word.store(letters, std::memory_order_relaxed);
    }
    ++counts.checks_under_way;
}

StoredCounts read_counts(std::string_view file) {
    const Bytes bytes{file};
    const auto all = series_in(bytes);
    const auto sum_of = [&](std::string_view name) {
        const auto values = values_of(name, all, bytes);
        return std::accumulate(values.begin(), values.end(), std::uint64_t{0});
    };
    StoredCounts counts{.unrecorded = sum_of("unrecorded"),
                        .has_unread_gpu_findings = sum_of("unread_twins") != 0,
                        .repeats = values_of("repeats", all, bytes),
                        .kernel_launches = values_of("kernel_launches", all, bytes)};
    for (const auto& [name, total] : total_fields) counts.totals.*total = sum_of(name);
    if (const auto logged = sum_of("work_logged"); sum_of("has_finished") == 0)
        counts.work_unchecked = logged - std::min(logged, sum_of("work_checked"));
    if (sum_of("checks_under_way") != 0) {
        auto words = values_of("checked_symbol", all, bytes);
        words.push_back(0);
        counts.being_checked = reinterpret_cast<const char*>(words.data());
    }
    return counts;
}

}  // namespace launchcheck
