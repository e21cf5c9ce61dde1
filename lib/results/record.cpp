#include "results/record.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <utility>

#include "model/input_error.h"
#include "model/text.h"
#include "process/output.h"

namespace launchcheck {
namespace {

Counts* mapped_counts(const std::string& stem, int flags) {
    constexpr mode_t everyone = 0666;
    const auto path = text("{}{}", stem, counts_suffix);
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC | flags, everyone);
    // With the space reserved, a full disk is an error here and not a SIGBUS at some launch.
    int reason = file < 0 ? errno : 0;
    if (reason == 0 && (flags & O_CREAT) != 0)
        reason = without_signals([&] { return posix_fallocate(file, 0, sizeof(Counts)); });
    void* memory = MAP_FAILED;
    if (reason == 0) {
        memory = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        reason = errno;
    }
    if (file >= 0) close(file);
    if (memory != MAP_FAILED) return static_cast<Counts*>(memory);
    if (file >= 0 && (flags & O_CREAT) != 0) unlink(path.c_str());
    throw InputError{text("cannot keep a record in {}: {}", stem.substr(0, stem.rfind('/')), std::strerror(reason))};
}

}  // namespace

std::string record_name(const RecordHeader& header) {
    return text("{}{}-{}-{}", record_prefix, header.origin.host, header.origin.pid.value_or(0), header.started);
}

Record::Record(const std::string& folder, const RecordHeader& header)
    : stem_{text("{}/{}", folder, record_name(header))}, counts_{mapped_counts(stem_, O_CREAT | O_EXCL)} {
    counts_->describe_layout();
    append(header);
}

void Record::append(const RecordLine& line) {
    const auto* lead = std::exchange(is_line_open_, true) ? "\n" : "";
    append_to_file(text("{}{}", stem_, lines_suffix), lead + to_json_line(line));
    is_line_open_ = false;
}

void Record::set_last_words(const std::optional<Finding>& finding) const {
    const auto path = text("{}{}", stem_, last_words_suffix);
    if (!finding) return void(unlink(path.c_str()));
    try {
        const auto draft = path + "~";
        replace_file(draft, to_json_line(RecordedFinding{0, *finding}));
        std::rename(draft.c_str(), path.c_str());
    } catch (const InputError&) {  // It is only a note, and the next line that is lost tells of the cause.
    }
}

Counts& map_counts(const std::string& stem) {
    const auto path = text("{}{}", stem, counts_suffix);
    // A shorter file would raise SIGBUS.
    if (std::error_code ignored; std::filesystem::file_size(path, ignored) != sizeof(Counts))
        throw InputError{text("{} is missing or cut short", path)};
    auto& counts = *mapped_counts(stem, 0);
    if (!counts.has_own_layout()) throw InputError{text("{} is of another release", path)};
    return counts;
}

}  // namespace launchcheck
