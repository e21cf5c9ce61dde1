#include "report/record_folder.h"

#include <filesystem>
#include <fstream>
#include <memory>

#include "report/record.h"

namespace launchcheck {

std::vector<Finding> RecordFolder::poll() {
    std::vector<Finding> news;
    std::error_code error;
    for (const auto& file : std::filesystem::directory_iterator{folder_, error}) {
        auto path = file.path();
        const auto suffix = path.extension().string();
        if (suffix != counts_suffix && suffix != entries_suffix) continue;
        const auto stem = path.replace_extension().string();
        auto& progress = records_[stem];
        if (suffix == entries_suffix) read_entries(stem, progress, news);
    }
    if (error) add_blind_spot(report_, text("the records in {} are lost: {}", folder_, error.message()));
    return news;
}

void RecordFolder::read_entries(const std::string& stem, Progress& progress, std::vector<Finding>& news) {
    std::ifstream file{stem + std::string{entries_suffix}};
    file.seekg(static_cast<std::streamoff>(progress.offset));
    // A last line with no end is still being written.
    for (std::string line; std::getline(file, line) && !file.eof();) {
        progress.offset += line.size() + 1;
        try {
            const auto entry = from_json_line(line);
            if (const auto* blind_spot = std::get_if<std::string>(&entry)) {
                add_blind_spot(report_, *blind_spot);
                continue;
            }
            const auto tallied = tally(report_, std::get<Finding>(entry));
            progress.merged_index.push_back(tallied ? std::optional{tallied->index} : std::nullopt);
            if (!tallied) ++report_.totals.dropped;
            if (tallied && tallied->is_new) news.push_back(std::get<Finding>(entry));
        } catch (const InputError&) {
            progress.merged_index.emplace_back();
            add_blind_spot(report_, "a line of a process's record was damaged");
        }
    }
}

Report RecordFolder::merged() const {
    auto report = report_;
    const auto counts = std::make_unique<Counts>();
    for (const auto& [stem, progress] : records_) {
        std::ifstream file{stem + std::string{counts_suffix}};
        if (!file.read(reinterpret_cast<char*>(counts.get()), sizeof(Counts)) ||
            counts->version != Counts::current_version) {
            add_blind_spot(report, "the counts of a process could not be read");
            continue;
        }
        counts->add_to(report.totals);
        for (std::size_t i = 0; i < std::min(progress.merged_index.size(), max_findings); ++i) {
            const auto index = progress.merged_index[i];
            (index ? report.findings[*index].count : report.totals.dropped) += counts->repeats.at(i);
        }
    }
    return report;
}

}  // namespace launchcheck
