#include "report/record.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "report/output.h"

namespace launchcheck {

void Counts::add_to(Totals& totals) const {
    for (const auto& stripe : stripes) {
        totals.launches += stripe.launches;
        totals.graph_nodes += stripe.graph_nodes;
        totals.graph_replays += stripe.graph_replays;
    }
    totals.refused += refused;
    totals.mispredicted += mispredicted;
    totals.dropped += dropped;
    totals.kernels_dry_run += kernels_dry_run;
    totals.kernels_without_ptx += kernels_without_ptx;
}

Record::Record(const std::string& folder) {
    // The process id is not enough: it survives exec, and repeats among containers.
    auto path = text("{}/{}-XXXXXX{}", folder, getpid(), counts_suffix);
    const int file = mkostemps(path.data(), static_cast<int>(counts_suffix.size()), O_CLOEXEC);
    // With the space reserved, a full disk is an error here and not a SIGBUS at some launch.
    int reason = file < 0 ? errno : posix_fallocate(file, 0, sizeof(Counts));
    void* memory = MAP_FAILED;
    if (reason == 0) {
        memory = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        reason = errno;
    }
    if (file >= 0) close(file);
    if (memory == MAP_FAILED) throw InputError{text("cannot keep a record in {}: {}", folder, std::strerror(reason))};
    counts_ = static_cast<Counts*>(memory);
    counts_->version = Counts::current_version;
    entries_path_ = path.substr(0, path.size() - counts_suffix.size()).append(entries_suffix);
}

void Record::append(const RecordEntry& entry) const { append_to_file(entries_path_, to_json_line(entry)); }

}  // namespace launchcheck
