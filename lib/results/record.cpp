#include "results/record.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "model/input.h"
#include "model/symbol.h"
#include "process/environment.h"
#include "process/output.h"

namespace launchcheck {
namespace {

constexpr std::string_view record_prefix = "launchcheck-";

struct Launcher {
    const char* sign;  // A variable that this launcher always sets.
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
    const Descriptor file{open(path.c_str(), O_RDWR | O_CLOEXEC | flags, everyone)};
    // With the space reserved, a full disk is an error here and not a SIGBUS at some launch.
    int reason = file.get() < 0 ? errno : 0;
    if (reason == 0 && (flags & O_CREAT) != 0)
        reason = without_signals([&] { return posix_fallocate(file.get(), 0, sizeof(Counts)); });
    void* memory = MAP_FAILED;
    if (reason == 0) {
        memory = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
        reason = errno;
    }
    if (memory != MAP_FAILED) return static_cast<Counts*>(memory);
    if (file.get() >= 0 && (flags & O_CREAT) != 0) unlink(path.c_str());
    throw InputError{format("cannot keep a record in {}: {}", stem.substr(0, stem.rfind('/')), std::strerror(reason))};
}

constexpr std::uint64_t largest_record = 256 << 20;  // Far over what `max_findings` lets a process write.

std::optional<Finding> finding_in(std::string_view source) {
    auto line = from_json_line(source);
    auto* recorded = line ? std::get_if<RecordedFinding>(&*line) : nullptr;
    return recorded ? std::optional{std::move(recorded->finding)} : std::nullopt;
}

std::string owner_of(const Origin& origin) {
    return origin.rank ? format("rank {}", *origin.rank)
                       : format("process {} on {}", origin.pid.value_or(0), origin.host);
}

class RecordParser {
public:
    explicit RecordParser(const std::string& path) {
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
        if (const auto count = counts_.work_unchecked) {
            add_blind_spot(report_,
                           format("{} ended with {} to CUDA still to be checked", owner, counted(count, "call")));
            // Any of its kernels may be among those.
            const auto gap = coverage_with({Reason::ended_early});
            for (auto& entry : report_.coverage) entry.absorb(gap);
        }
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
        // Only a hash is kept, since one of Open MPI's variables is a key to the job's network.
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
    if (!finding) {
        unlink(path.c_str());
        return;
    }
    try {
        const auto draft = path + "~";
        replace_file(draft, to_json_line(RecordedFinding{0, *finding}));
        std::rename(draft.c_str(), path.c_str());
    } catch (const InputError&) {  // The finding is only a note. The next line that is lost reports the cause.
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
    return std::getline(file, content) ? finding_in(content) : std::nullopt;
}

Report read_record(const std::string& path) {
    const auto content = read_whole_file(path, largest_record);
    RecordParser reader{path};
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
    std::error_code ignored;  // The merge at the end reports a folder that cannot be read.
    for (const auto& path : records_in(folder_, ignored)) {
        auto& offset = offsets_[path];
        if (std::filesystem::file_size(path, ignored) == offset) continue;
        std::ifstream file{path};
        file.seekg(static_cast<std::streamoff>(offset));
        // A last line with no end is still being written.
        for (std::string each; std::getline(file, each) && !file.eof();) {
            offset += each.size() + 1;
            if (auto finding = finding_in(each)) news.push_back(std::move(*finding));
        }
    }
    return news;
}

}  // namespace launchcheck
