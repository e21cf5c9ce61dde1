#include "run_folder.h"

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "model/input_error.h"
#include "process/environment.h"
#include "results/launcher.h"

namespace launchcheck {
namespace {

std::string made_temporary_folder() {
    const auto chosen = value_of("TMPDIR");
    const auto parent = std::filesystem::absolute(chosen.empty() ? "/tmp" : chosen);
    std::string path = parent / "launchcheck-XXXXXX";
    if (!mkdtemp(path.data()))
        throw InputError{text("cannot make a folder in {}: {}", parent.string(), std::strerror(errno))};
    return path;
}

// With a folder of its own, a rank never has to list the files of all the others.
std::string made_folder_in(const std::string& parent, const std::string& name) {
    const auto path = std::filesystem::absolute(parent) / name;
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) throw InputError{text("cannot make a folder in {}: {}", parent, error.message())};
    return path;
}

}  // namespace

RunFolder::RunFolder(const std::string& output_dir)
    : header_{header_of_this_process()}, is_temporary_{output_dir.empty()} {
    header_.run = record_name(header_);
    header_.is_runs_own = true;
    path_ = is_temporary_ ? made_temporary_folder() : made_folder_in(output_dir, header_.run);
    try {
        record_.emplace(path_, header_);
    } catch (const InputError&) {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
        throw;
    }
}

RunFolder::~RunFolder() {
    std::error_code ignored;
    if (is_temporary_) std::filesystem::remove_all(path_, ignored);
}

void RunFolder::close(const Report& own) {
    for (std::size_t slot = 0; slot < own.findings.size(); ++slot)
        record_->append(RecordedFinding{slot, own.findings[slot]});
    for (const auto& blind_spot : own.blind_spots) record_->append(RecordedBlindSpot{blind_spot});
    record_->append(RecordedEnd{own.ending, microseconds_now()});
}

}  // namespace launchcheck
