#include "results/record_reading.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "model/input.h"
#include "model/symbol.h"
#include "model/text.h"
#include "results/record.h"

namespace launchcheck {
namespace {

constexpr std::uint64_t largest_record = std::uint64_t{256} << 20;

std::string owner_of(const Origin& origin) {
    return origin.rank ? format("rank {}", *origin.rank)
                       : format("process {} on {}", origin.pid.value_or(0), origin.host);
}

class RecordReader {
public:
    explicit RecordReader(const std::string& path) {
        try {
            counts_ = read_counts(
                read_whole_file(std::filesystem::path{path}.replace_extension(counts_suffix), largest_record));
        } catch (const InputError&) {
            has_counts_ = false;
        }
    }

    void operator()(RecordHeader&& header) { header_ = std::move(header); }
    void operator()(RecordedBlindSpot&& line) { add_blind_spot(report_, line.text); }
    void operator()(RecordedStats&& line) { stats_[line.slot] = std::move(line.stats); }
    void operator()(RecordedCoverage&& line) { report_.coverage.push_back(std::move(line.entry)); }
    void operator()(RecordedProvider&& line) { report_.providers.insert(std::move(line.name)); }

    void operator()(RecordedEnd&& line) {
        report_.ending = line.ending;
        has_ended_ = true;
    }

    void operator()(RecordedFinding&& line) {
        if (line.slot < counts_.repeats.size()) line.finding.count += counts_.repeats[line.slot];
        report_.findings.push_back(std::move(line.finding));
    }

    void note_damage() { is_damaged_ = true; }

    Report report() && {
        const auto owner = owner_of(header_.origin);
        report_.totals = counts_.totals;
        for (auto& [slot, stats] : stats_) {
            stats.launches = slot < counts_.kernel_launches.size() ? counts_.kernel_launches[slot] : 0;
            report_.stats.push_back(std::move(stats));
        }
        if (is_damaged_) add_blind_spot(report_, format("a line in the record of {} is damaged or cut short", owner));
        if (!has_counts_) add_blind_spot(report_, format("the counts of {} are missing or cut short", owner));
        if (header_.is_runs_own && !has_ended_)
            add_blind_spot(report_, format("{} was killed, or has not ended yet", owner));
        if (counts_.has_unread_gpu_findings)
            add_blind_spot(
                report_,
                format("{} ended before it had waited for all launches, so what --gpu-checks found in those is lost",
                       owner));
        if (const auto& symbol = counts_.being_checked)
            add_blind_spot(report_, format("{} {} {}. If it crashed there, run with --dry-run off and no --gpu-checks",
                                           owner, ended_in_own_check, base_name(demangled(*symbol))));
        if (const auto count = counts_.unrecorded)
            add_blind_spot(report_, format("{} of {} could keep no record", counted(count, "child process"), owner));
        return std::move(report_);
    }

private:
    StoredCounts counts_;
    RecordHeader header_;
    Report report_;
    std::map<std::size_t, KernelStats> stats_;
    bool has_counts_ = true;
    bool has_ended_ = false;
    bool is_damaged_ = false;
};

}  // namespace

bool is_record(const std::filesystem::path& path) {
    return path.extension() == lines_suffix && path.filename().string().starts_with(record_prefix);
}

std::vector<std::string> records_in(const std::string& folder, std::error_code& error) {
    std::vector<std::string> paths;
    for (std::filesystem::recursive_directory_iterator file{folder, error}; !error && file != end(file);
         file.increment(error)) {
        if (is_record(file->path())) paths.push_back(file->path());
    }
    std::ranges::sort(paths);
    return paths;
}

std::optional<RecordLabel> read_label(const std::string& path) {
    std::ifstream file{path};
    if (!file) throw InputError{std::strerror(errno)};
    std::array<char, 4096> first{};
    if (file.getline(first.data(), first.size()).eof()) return std::nullopt;
    const auto line = from_json_line(first.data());
    const auto* header = line ? std::get_if<RecordHeader>(&*line) : nullptr;
    if (!header) throw InputError{"it is no record of launchcheck's, or its first line is damaged"};
    RecordLabel label{path, *header};
    if (!header->is_runs_own && header->origin.rank) return label;
    const auto content = read_whole_file(path, largest_record);
    for (const auto each : split(content, '\n')) {
        // Parsing the findings twice would double the time of a merge.
        const auto later =
            contains_any(each, {"\"ended\":", "\"record_version\":"}) ? from_json_line(each) : std::nullopt;
        if (const auto* end = later ? std::get_if<RecordedEnd>(&*later) : nullptr) label.ended = end->ended;
        if (const auto* again = later ? std::get_if<RecordHeader>(&*later) : nullptr) label.header = *again;
    }
    return label;
}

std::optional<Finding> last_words_of(const std::string& path) {
    std::ifstream file{std::filesystem::path{path}.replace_extension(last_words_suffix)};
    std::string content;
    auto line = std::getline(file, content) ? from_json_line(content) : std::nullopt;
    auto* recorded = line ? std::get_if<RecordedFinding>(&*line) : nullptr;
    return recorded ? std::optional{std::move(recorded->finding)} : std::nullopt;
}

Report read_record(const std::string& path) {
    const auto content = read_whole_file(path, largest_record);
    RecordReader reader{path};
    for (const auto each : split(content, '\n')) {
        if (trimmed(each).empty()) continue;
        if (auto line = from_json_line(each)) {
            std::visit(reader, std::move(*line));
        } else {
            reader.note_damage();
        }
    }
    auto report = std::move(reader).report();
    if (auto last = last_words_of(path)) report.findings.push_back(std::move(*last));
    return report;
}

std::vector<Finding> RecordTail::new_findings() {
    std::vector<Finding> news;
    std::error_code ignored;  // The last reading tells of it.
    for (const auto& path : records_in(folder_, ignored)) {
        auto& offset = offsets_[path];
        if (std::filesystem::file_size(path, ignored) == offset) continue;
        std::ifstream file{path};
        file.seekg(static_cast<std::streamoff>(offset));
        // A last line with no end is still being written.
        for (std::string each; std::getline(file, each) && !file.eof();) {
            offset += each.size() + 1;
            auto line = from_json_line(each);
            if (auto* recorded = line ? std::get_if<RecordedFinding>(&*line) : nullptr)
                news.push_back(std::move(recorded->finding));
        }
    }
    return news;
}

}  // namespace launchcheck
