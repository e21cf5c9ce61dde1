#include "run_folder.h"

#include "model/input.h"

namespace launchcheck {
namespace {

// With a folder of its own, a rank never has to list the files of all the others.
std::string made_folder_in(const std::string& parent, const std::string& name) {
    const auto path = std::filesystem::absolute(parent) / name;
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) throw InputError{format("cannot make a folder in {}: {}", parent, error.message())};
    return path;
}

bool is_kept(const std::string& stem) {
    std::error_code ignored;
    return std::filesystem::exists(format("{}{}", stem, lines_suffix), ignored) &&
           std::filesystem::exists(format("{}{}", stem, counts_suffix), ignored);
}

}  // namespace

RunFolder::RunFolder(const std::string& output_dir) : header_{header_of_this_process()} {
    header_.run = record_name(header_);
    header_.is_runs_own = true;
    path_ = output_dir.empty() ? temporary_.emplace().path().string() : made_folder_in(output_dir, header_.run);
    try {
        record_.emplace(path_, header_);
    } catch (const InputError&) {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
        throw;
    }
}

void RunFolder::heed(const Alarm& alarm) {
    if (!alarm.found) {
        ++record_->counts().unrecorded;
    } else if (alarm.stem.empty()) {
        count_as_dropped(*alarm.found);
    } else {
        recorded_.push_back(alarm);
    }
}

void RunFolder::count_as_dropped(Severity severity) {
    for (const auto total : totals_for_dropped(severity)) record_->counts().add(total);
    ++record_->counts().findings;
}

bool RunFolder::is_unused() const {
    std::error_code ignored;
    return records_in(path_, ignored).size() == 1 && record_->counts().unrecorded == 0 && recorded_.empty();
}

void RunFolder::close(const Report& own) {
    for (const auto& [found, stem] : recorded_) {
        if (!is_kept(stem)) count_as_dropped(*found);
    }
    if (!is_kept(own_stem())) throw InputError{format("{} was removed or emptied while the program ran", path_)};
    for (std::size_t slot = 0; slot < own.findings.size(); ++slot)
        record_->append(RecordedFinding{slot, own.findings[slot]});
    for (const auto& blind_spot : own.blind_spots) record_->append(RecordedBlindSpot{blind_spot});
    record_->append(RecordedEnd{own.ending, microseconds_now()});
}

bool RunFolder::copy_to(const std::string& outer_folder) const {
    std::error_code error;
    std::filesystem::copy(path_, std::filesystem::path{outer_folder} / header_.run,
                          std::filesystem::copy_options::recursive, error);
    return !error;
}

}  // namespace launchcheck
