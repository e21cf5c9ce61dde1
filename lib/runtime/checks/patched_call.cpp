#include "runtime/checks/patched_call.h"

#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "instrument/patch/directory.h"
#include "model/symbol.h"
#include "runtime/log/log_reader.h"

namespace launchcheck {
namespace {

std::optional<Frame> place_in(const KernelRecord& record, Extent code_bytes, std::uint32_t instruction) {
    const std::uint64_t offset = instruction - static_cast<std::uint32_t>(code_bytes.base);
    if (offset >= code_bytes.size) return std::nullopt;
    const auto& [symbol, image] = std::tie(record.kernel.symbol, record.kernel.image);
    const auto read = [&](ImageCode& code) { return code.line_of(symbol, offset, record.device.compute_capability); };
    auto place = (image ? image->read(read).value_or(std::nullopt) : std::nullopt).value_or(Frame{.offset = offset});
    place.function = base_name(demangled(symbol));
    return place;
}

const patch::Results& results_of(const PatchedCall& call, const PatchedCall::Kernel& kernel) {
    return *reinterpret_cast<const patch::Results*>(call.room->host() + kernel.results);
}

void read_footprint(const PatchedCall& call) {
    const auto& kernel = call.kernels.front();
    const auto& results = results_of(call, kernel);
    auto& footprint = *call.footprint;
    footprint.code = kernel.code;
    footprint.may_signal = results.may_signal != 0;
    footprint.accesses = patch::end_accesses_in(results, kernel.target->bounds);
    footprint.is_known = true;
}

std::optional<patch::BadAccess> judge(const State& state, const PatchedCall& call, const PatchedCall::Kernel& kernel,
                                      bool has_faulted) {
    const auto place_of = [&](std::uint64_t address) {
        using enum patch::Place;
        const auto past = state.memory().at(address, call.moment);
        if (past && !past->freeing) return allocation;
        return query_allocation(*state.gpus.driver(), address) ? known_to_driver_alone : past ? freed : unknown;
    };
    return patch::bad_access_in(results_of(call, kernel), kernel.target->bounds, has_faulted, place_of);
}

void report_access(const Check& check, const PatchedCall::Kernel& kernel, patch::BadAccess access) {
    auto& record = *kernel.record;
    access.witness.location = place_in(record, kernel.code, access.instruction);
    auto finding = patch::finding_for(access);
    if (access.has_faulted && access.witness.is_certain) {
        const std::scoped_lock lock{record.of_architecture.mutex};
        record.of_architecture.foreseen[{kernel.launch.grid, kernel.launch.block}] = {finding.message, "", true};
    }
    check.reader.catch_up();
    check.reporter.report({std::move(finding)}, {record.kernel.symbol, kernel.launch, &record.device},
                          or_unknown(kernel.trace));
}

}  // namespace

Witness PatchedFootprint::witness_of(const patch::EndAccess& access) const {
    auto witness = access.witness();
    witness.location = place_in(*record, code, access.record.access.instruction);
    return witness;
}

// A room has the host's entries of a directory, and the results. Then comes what is copied: the directory and the
// tables. A launch has no directory.
Patcher::DataFor upload_tables(event::Attempt& attempt,
                               const std::function<std::unique_ptr<RoomInUse>(std::size_t)>& room_of) {
    using patch::Directory;
    const auto call = attempt.patched;
    const bool is_replay = call->kernels.front().node != nullptr;
    std::size_t bytes = 0;
    const auto place = [&](std::size_t size) { return std::exchange(bytes, bytes + round_up(size, Room::line_bytes)); };
    place(is_replay ? sizeof(Directory::Entries) : 0);
    for (auto& kernel : call->kernels) kernel.results = place(sizeof(patch::Results));
    const auto copied = place(is_replay ? sizeof(Directory) : 0);
    for (auto& kernel : call->kernels) kernel.table = place(patch::table_bytes(kernel.target->bounds));

    attempt.patch_tables = room_of(bytes);
    const auto& room = *(call->room = attempt.patch_tables->room());
    std::memset(room.host(), 0, copied);
    if (is_replay) new (room.host() + copied) Directory{std::bit_cast<Directory::Entries*>(room.host_for_gpu())};
    std::map<const void*, PatchedCall::Kernel*> by_node;
    for (auto& kernel : call->kernels) {
        patch::write_table(room.host() + kernel.table, kernel.target->bounds, room.host_for_gpu() + kernel.results);
        by_node[kernel.node] = &kernel;
    }
    if (!attempt.patch_tables->copy(copied, bytes - copied)) throw InputError{"the driver would not copy its bounds"};

    return [call, is_replay, copied, by_node = std::move(by_node)](CUgraphNode node, std::uint64_t grid) {
        auto* const kernel = by_node.contains(node) ? by_node.at(node) : nullptr;
        auto& entries = *reinterpret_cast<Directory::Entries*>(call->room->host());
        const bool has_table =
            !is_replay ||
            patch::enter(entries, grid, kernel ? to_dimension(kernel->table - copied) : Directory::no_table);
        if (kernel) kernel->has_table = has_table;
        return call->room->device() + copied + (is_replay ? Directory::tag : 0);
    };
}

// A doubtful access is the last resort.
void report_patched(const Check& check, const std::vector<std::shared_ptr<const PatchedCall>>& calls,
                    bool is_after_bad_access) {
    std::optional<std::pair<const PatchedCall::Kernel*, patch::BadAccess>> doubtful;
    bool is_explained = false;
    for (const auto& call : calls) {
        const bool has_faulted = is_after_bad_access && !call->room->has_ended();
        if (call->footprint && call->room->has_ended()) read_footprint(*call);
        if (call->is_instrumented && !has_faulted) continue;
        for (const auto& kernel : call->kernels) {
            const auto access = judge(check.state, *call, kernel, has_faulted);
            if (access && !access->witness.is_certain) doubtful = {&kernel, *access};
            if (!access || !access->witness.is_certain) continue;
            report_access(check, kernel, *access);
            is_explained = is_explained || access->has_faulted;
        }
    }
    if (doubtful && !is_explained) report_access(check, *doubtful->first, doubtful->second);
    if (!calls.empty()) check.reader.judge_patched();
}

}  // namespace launchcheck
