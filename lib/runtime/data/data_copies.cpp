#include "runtime/data/data_copies.h"

#include <algorithm>
#include <map>

#include "runtime/kernels/identity.h"
#include "runtime/log/log_reader.h"

namespace launchcheck {
namespace {

// A buffer or a variable that a launch is given.
struct GivenBuffer {
    DataCopy::Piece whole;
    std::uint64_t first_pointer = UINT64_MAX;  // The lowest through which it is read.
};

// A copy would move managed memory, and the host or another process may write there at any time. Mapped memory may be
// another process's, unless a framework's pool hands it out.
bool is_only_on_gpu(const MemoryMap& memory, Extent buffer) {
    using enum Allocation::Kind;
    const auto allocation = memory.live_at(buffer.base);
    if (!allocation || allocation->is_exported) return false;
    return allocation->kind == device || allocation->kind == pooled || (allocation->kind == mapped && buffer.is_tensor);
}

std::optional<Extent> variable_of(const State& state, const LaunchCall& call, const std::string& symbol) {
    const auto driver = state.gpus.driver();
    const LaunchContext current{*driver, call};
    const RelaxedCapture relaxed{*driver};
    const auto variable = query_variable(*driver, function_that_runs(state, call), symbol);
    return variable && variable->size != 0 ? variable : std::nullopt;
}

// Those that are read, by their address.
std::vector<GivenBuffer> given_buffers(const State& state, const LaunchCall& call, const Kernel& kernel,
                                       const ptx::DataUse& use) {
    const auto arguments = arguments_of(call, kernel);
    const auto& memory = state.memory();
    std::map<std::uint64_t, GivenBuffer> buffers;
    for (const auto& [variable, offset, is_read, steers, is_written] : use.sources) {
        if (variable && !steers) continue;
        const auto pointer = variable ? 0 : arguments.word_at(offset).value_or(0);
        const auto bounds = variable ? variable_of(state, call, variable->symbol) : memory.bounds_of(pointer);
        if (!bounds) continue;
        auto& [whole, first_pointer] = buffers[bounds->base];
        whole = {*bounds, variable ? variable->symbol : "", whole.steers || steers, whole.may_be_written || is_written};
        if (is_read) first_pointer = std::min(first_pointer, std::max(pointer, bounds->base));
    }
    std::vector<GivenBuffer> read;
    for (auto& [base, buffer] : buffers) {
        if (buffer.first_pointer != UINT64_MAX) read.push_back(std::move(buffer));
    }
    return read;
}

// What steers comes first, the smallest first, and a large buffer gets its share from its pointer on. Where data
// decides who stores to the same bytes, small buffers of values follow, which tell whether those stores differ.
DataCopy planned_copy(std::vector<GivenBuffer> buffers, const MemoryMap& memory, bool scatters, std::uint64_t left) {
    constexpr std::uint64_t largest_of_values = 256 << 10;
    constexpr std::uint64_t alignment = 16;
    DataCopy copy;
    std::ranges::stable_sort(buffers, {}, [](const auto& each) {
        return std::pair{!each.whole.steers, each.whole.from.size};
    });
    auto steering = std::ranges::count_if(buffers, [](const auto& each) { return each.whole.steers; });
    std::size_t place = 0;
    for (auto& [piece, first_pointer] : buffers) {
        const auto share = piece.steers ? left / steering-- : scatters ? std::min(left, largest_of_values) : 0;
        const bool may_copy = !piece.variable.empty() || is_only_on_gpu(memory, piece.from);
        if (piece.steers && !may_copy) copy.lack = "memory that the host or another process may write is not read";
        if (piece.steers && may_copy && piece.from.size > share) {
            copy.lack = "only a part of so much data is read";
            piece.from = {first_pointer, std::min(share / alignment * alignment, piece.from.end() - first_pointer)};
        }
        if (!may_copy || piece.from.size > share || piece.from.size == 0) continue;
        piece.place = place;
        place += round_up(piece.from.size, alignment);
        left -= piece.from.size;
        copy.pieces.push_back(std::move(piece));
    }
    if (std::ranges::none_of(copy.pieces, &DataCopy::Piece::steers)) copy.pieces.clear();
    return copy;
}

}  // namespace

DataSampler* DataCopies::sampler_for(KernelRecord& record) {
    auto& shared = record.of_architecture;
    if (auto* const* made = shared.data_sampler.if_made()) return *made;
    const auto& code = *identity_of(*this, record).code;
    const auto& use = shared.data_use.get([&] {
        const CheckUnderWay under_way{journal.counts(), record.kernel.symbol};
        return code.program ? ptx::data_use_of(*code.program, *code.outline, record.kernel.symbol, code.launched_from)
                            : ptx::DataUse{};
    });
    return shared.data_sampler.get([&] {
        const std::scoped_lock lock{mutex_};
        return use.sources.empty() ? nullptr : &samplers_.emplace_back(takes_all(record));
    });
}

// A launch that was passed over earns bytes that a stream copies in 5 ns.
std::uint64_t DataCopies::allowance(KernelRecord& record, std::uint64_t passed_over) {
    constexpr std::uint64_t earned_by_a_launch = 256;
    if (takes_all(record)) return most_for_a_launch;
    const auto earned = std::min(passed_over * earned_by_a_launch, most_for_a_launch);
    const auto left = bytes_left_ += static_cast<std::int64_t>(earned);
    const auto most = record.has_launch ? most_for_a_launch / 4 + earned : most_for_a_launch;
    return std::min({most, most_for_a_launch, static_cast<std::uint64_t>(std::max<std::int64_t>(left, 0))});
}

// A copy that waits behind its stream's earlier work holds one of the GPU's few queues for copies to the host, of which
// an H200 has 4. A further copy then waits for that other stream, which may be waiting for this launch. So our copies
// are under way on only one stream of a GPU at a time.
std::unique_ptr<RoomInUse> DataCopies::room_for(const LaunchCall& call, const Device& device, std::size_t bytes) {
    const auto stream = state.key_of(call.stream);
    const std::scoped_lock lock{mutex_};
    auto& latest = latest_copies_[&device];
    if (const auto room = latest.room.lock(); room && !room->has_ended() && latest.stream != stream) return nullptr;
    auto in_use = state.data_rooms.take(state.gpus.driver(), call, bytes);
    if (in_use) latest = {stream, in_use->room()};
    return in_use;
}

// The room's end is marked as this returns, and so before the kernel begins.
void DataCopies::queue(DataCopy& copy, const LaunchCall& call, const KernelRecord& record) {
    const auto bytes = copy.pieces.back().place + copy.pieces.back().from.size;
    auto in_use = room_for(call, record.device, bytes);
    if (!in_use && takes_all(record)) {
        reader.await_data();
        in_use = room_for(call, record.device, bytes);
    }
    const auto is_queued = [&](const DataCopy::Piece& piece) { return in_use->fetch(piece.place, piece.from); };
    if (in_use && std::ranges::all_of(copy.pieces, is_queued)) {
        copy.room = in_use->room();
        bytes_left_ -= static_cast<std::int64_t>(bytes);
    } else {
        copy.lack = in_use ? "its data could not be copied" : "the copies for earlier launches were still in the way";
    }
}

void DataCopies::on(const event::Launching& launching) {
    auto& attempt = launching.attempt;
    const auto& call = attempt.call;
    if (!settings.needs_data() || attempt.capture.status != CU_STREAM_CAPTURE_STATUS_NONE) return;
    const bool has_policy = attempt.known && attempt.known->has_policy;
    if (has_policy && !attempt.known->policy.data_sampler) return;
    // The legacy stream must not be touched during a capture, and the driver refuses the launch then.
    if (state.captures.any() && !is_created_stream(call.stream) && call.stream != CU_STREAM_PER_THREAD) return;
    const auto* known = known_before_launch(state, call, attempt.known);
    const bool is_good = is_good_for(call, known) && argument_places(call, known->kernel);
    const auto record = is_good ? state.kernels.record_of(call.handle, *known->device) : nullptr;
    auto* const of_record = record ? sampler_for(*record) : nullptr;
    // The fast path has one sampler for a handle, on whichever GPU it runs.
    auto* const sampler = has_policy ? attempt.known->policy.data_sampler : of_record;
    const auto passed_over = sampler ? sampler->take(call.launch) : std::nullopt;
    if (!passed_over || !of_record || attempt.is_paused) return;

    DataCopy copy{.lack = "a copy of its data would keep a dependent launch from overlapping"};
    if (!call.overlaps) {
        const auto& use = *record->of_architecture.data_use.if_made();
        copy = planned_copy(given_buffers(state, call, known->kernel, use), state.memory(), use.scatters,
                            allowance(*record, *passed_over));
    }
    if (!copy.pieces.empty()) queue(copy, call, *record);
    attempt.data = std::make_shared<const DataCopy>(std::move(copy));
}

void DataCopies::on(const event::KernelAccepted& accepted) {
    if (settings.needs_data() && accepted.record) sampler_for(*accepted.record);
}

}  // namespace launchcheck
