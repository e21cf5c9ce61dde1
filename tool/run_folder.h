#pragma once

#include <optional>
#include <string>

#include "results/record.h"

namespace launchcheck {

// The folder for the records of one `launchcheck run`, with that of `run` itself in it.
class RunFolder {
public:
    // Within `output_dir`, where it stays, or if that is empty a temporary one. Throws InputError.
    explicit RunFolder(const std::string& output_dir);
    RunFolder(const RunFolder&) = delete;
    RunFolder& operator=(const RunFolder&) = delete;
    ~RunFolder();

    const std::string& path() const { return path_; }
    const std::string& own_stem() const { return record_->stem(); }
    const Origin& origin() const { return header_.origin; }

    // Adds what only `run` knows to its record, for `launchcheck report`. Throws InputError.
    void close(const Report& own);

private:
    RecordHeader header_;
    std::string path_;
    bool is_temporary_;
    std::optional<Record> record_;
};

}  // namespace launchcheck
