#include "results/launcher.h"

#include <unistd.h>

#include <array>
#include <chrono>
#include <string>

#include "model/number.h"
#include "model/text.h"
#include "process/environment.h"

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
    {"PMI_RANK",             "PMI_RANK",             {"SLURM_JOB_ID", "PBS_JOBID"}},
    {"PMIX_RANK",            "PMIX_RANK",            {"PMIX_NAMESPACE"}},
    {"SLURM_PROCID",         "SLURM_PROCID",         {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
    {"RANK",                 "RANK",                 {}},
});
// clang-format on

}  // namespace

RecordHeader header_of_this_process() {
    RecordHeader header{.origin = {host_name(), getpid()}, .started = microseconds_now()};
    for (const auto& launcher : launchers) {
        header.origin.rank = whole_number<std::uint32_t>(value_of(launcher.rank));
        if (value_of(launcher.sign).empty()) header.origin.rank.reset();
        if (!header.origin.rank) continue;
        std::string job;
        for (const auto* name : launcher.job) job += name ? value_of(name) + ' ' : "";
        // One of Open MPI's is a key to the job's network, which does not belong in a file.
        if (!trimmed(job).empty())
            header.job = text("{:08x}", static_cast<std::uint32_t>(std::hash<std::string>{}(job)));
        break;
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

}  // namespace launchcheck
