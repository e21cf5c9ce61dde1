#include "results/record.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <string>
#include <utility>

#include "model/input.h"
#include "model/text.h"
#include "process/environment.h"
#include "process/output.h"

namespace launchcheck {
namespace {

struct Launcher {
    const char* sign;  // A variable that it always sets.
    const char* rank;
    std::array<const char*, 3> job;
};

// The innermost first: torchrun may run under mpirun, and both under Slurm.
// clang-format off
constexpr auto launchers = std::to_array<Launcher>({
    {"TORCHELASTIC_RUN_ID",  "RANK",                 {"TORCHELASTIC_RUN_ID", "SLURM_JOB_ID"}},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"LOCAL_RANK",           "RANK",                 {"SLURM_JOB_ID"}},
    {"NODE_RANK",            "LOCAL_RANK",           {"SLURM_JOB_ID"}},
    {"PMI_RANK",             "PMI_RANK",             {"SLURM_JOB_ID", "PBS_JOBID"}},
    {"PMIX_RANK",            "PMIX_RANK",            {"PMIX_NAMESPACE"}},
    {"SLURM_PROCID",         "SLURM_PROCID",         {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
    {"RANK",                 "RANK",                 {}},
});
// clang-format on

std::optional<std::uint32_t> number_in(const char* variable) { return whole_number<std::uint32_t>(value_of(variable)); }

const Launcher* launcher_of_this_process() {
    const auto* found = std::ranges::find_if(
        launchers, [](const Launcher& each) { return !value_of(each.sign).empty() && number_in(each.rank); });
    return found == launchers.end() ? nullptr : found;
}

Counts* mapped_counts(const std::string& stem, int flags) {
    constexpr mode_t everyone = 0666;
    const auto path = format("{}{}", stem, counts_suffix);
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
    throw InputError{format("cannot keep a record in {}: {}", stem.substr(0, stem.rfind('/')), std::strerror(reason))};
}

}  // namespace

bool is_rank_of_launcher() {
    const auto* launcher = launcher_of_this_process();
    if (!launcher || launcher->sign != std::string_view{"SLURM_PROCID"}) return launcher != nullptr;
    // A batch script has a SLURM_PROCID too. It has no step, or like salloc's shell one of the highest numbers.
    constexpr std::uint32_t first_special_step = 0xfffffff0;
    return number_in("SLURM_STEP_ID").value_or(first_special_step) < first_special_step;
}

RecordHeader header_of_this_process() {
    RecordHeader header{.origin = {host_name(), getpid()}, .started = microseconds_now()};
    if (const auto* launcher = launcher_of_this_process()) {
        header.origin.rank = number_in(launcher->rank);
        if (launcher->sign == std::string_view{"NODE_RANK"}) header.node = number_in("NODE_RANK").value_or(0);
        std::string job;
        for (const auto* name : launcher->job) job += name ? value_of(name) + ' ' : "";
        // One of Open MPI's is a key to the job's network, which does not belong in a file.
        if (!trimmed(job).empty())
            header.job = format("{:08x}", static_cast<std::uint32_t>(std::hash<std::string>{}(job)));
    }
    if (const auto name = value_of("LAUNCHCHECK_JOB"); !name.empty()) {
        header.job = name;
        header.job_is_named = true;
    }
    return header;
}

std::uint64_t microseconds_now() {
    return std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
        .count();
}

std::string record_name(const RecordHeader& header) {
    return format("{}{}-{}-{}", record_prefix, header.origin.host, header.origin.pid.value_or(0), header.started);
}

Record::Record(const std::string& folder, const RecordHeader& header)
    : stem_{format("{}/{}", folder, record_name(header))}, counts_{mapped_counts(stem_, O_CREAT | O_EXCL)} {
    counts_->describe_layout();
    append(header);
}

void Record::append(const RecordLine& line) {
    const auto* lead = std::exchange(is_line_open_, true) ? "\n" : "";
    append_to_file(format("{}{}", stem_, lines_suffix), lead + to_json_line(line));
    is_line_open_ = false;
}

void Record::set_last_words(const std::optional<Finding>& finding) const {
    const auto path = format("{}{}", stem_, last_words_suffix);
    if (!finding) return void(unlink(path.c_str()));
    try {
        const auto draft = path + "~";
        replace_file(draft, to_json_line(RecordedFinding{0, *finding}));
        std::rename(draft.c_str(), path.c_str());
    } catch (const InputError&) {  // It is only a note, and the next line that is lost tells of the cause.
    }
}

Counts& map_counts(const std::string& stem) {
    const auto path = format("{}{}", stem, counts_suffix);
    // A shorter file would raise SIGBUS.
    if (std::error_code ignored; std::filesystem::file_size(path, ignored) != sizeof(Counts))
        throw InputError{format("{} is missing or cut short", path)};
    auto& counts = *mapped_counts(stem, 0);
    if (!counts.has_own_layout()) throw InputError{format("{} is of another release", path)};
    return counts;
}

}  // namespace launchcheck
