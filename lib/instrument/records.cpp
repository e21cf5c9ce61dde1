#include "instrument/records.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "model/text.h"

namespace launchcheck::ptx {
namespace {

bool is_whole(const AccessRecord& record) {
    const auto words = std::bit_cast<std::array<std::uint64_t, sizeof record / 8>>(record);
    return std::accumulate(words.begin(), words.end() - 1, std::uint64_t{0}) == record.sum;
}

Dim3 each_of(const std::array<AccessRecord::Place, 3>& places, std::uint32_t AccessRecord::Place::*member) {
    return {places[0].*member, places[1].*member, places[2].*member};
}

std::string_view noun_for(BufferNote note) { return note.is_tensor() ? "tensor" : "allocation"; }

std::string name_of(const Origin& origin, BufferNote note, const std::vector<GivenArray>& arrays) {
    if (origin.variable) return format("`{}`", origin.variable->name);
    const auto array = std::ranges::find(arrays, origin.offset, &GivenArray::parameter);
    if (array != arrays.end()) return "the storage of " + array->label;
    return format("the {} of {}", noun_for(note), to_text(origin.word));
}

Witness::Kind overrun_of(const Origin& origin) {
    using enum Witness::Kind;
    if (!origin.variable) return buffer_overrun;
    if (origin.variable->space != Space::shared) return variable_overrun;
    return origin.variable->size ? shared_overrun : dynamic_shared_overrun;
}

}  // namespace

std::vector<BadLaunch> RecordReader::read(const Records& records) {
    std::vector<BadLaunch> launches;
    for (std::size_t slot = 0; slot < record_slots; ++slot) {
        // The worst kind stands for its launch. A read just past the end is the better example of the other reads.
        for (auto kind = access_kinds; kind-- > 0;) {
            const auto& record = records[slot][kind];
            if (!is_whole(record) || std::exchange(serials_[slot][kind], record.serial) == record.serial) continue;
            if (record.serial == passed_over_[slot]) continue;
            if (launches.empty() || launches.back().record.serial != record.serial) {
                launches.push_back(
                    {record, CheckedKind(kind) == CheckedKind::read_in_padding && record.note.is_tensor()});
            } else if (auto& worse = launches.back().record;
                       worse.access < write_bit && worse.note.bits == record.note.bits) {
                worse = record;
            }
        }
    }
    std::ranges::sort(launches, {}, [](const BadLaunch& each) { return each.record.serial; });
    return launches;
}

Launch launch_in(const AccessRecord& record) {
    return {each_of(record.block, &AccessRecord::Place::extent), each_of(record.thread, &AccessRecord::Place::extent),
            record.dynamic_shared};
}

Witness witness_of(const BadLaunch& bad, const Plan& plan, const Program& program,
                   const std::vector<GivenArray>& arrays) {
    const auto& record = bad.record;
    const auto& access = plan.accesses.at((record.access & ((1U << check_shift) - 1)) - 1);
    const auto instruction = std::ranges::find_if(program.code, [&](const Instruction& each) {
        return each.first_operand == access.first_operand && each.sources > 0;
    });
    Witness witness{
        .kind = Witness::Kind::misaligned_access,
        .thread = {each_of(record.block, &AccessRecord::Place::index),
                   each_of(record.thread, &AccessRecord::Place::index)},
        .location = program.frame_at(access.location),
        .offset = record.offset,
        .memory = "the address space",
        .writes = access.writes,
        .bytes = access.bytes,
        .alignment = access.bytes,
        .element_bytes = access.element,
        .instruction = to_dimension(instruction - program.code.begin()),
        .is_from_data = access.is_from_data,
        .may_mean_another = plan.checks[access.check].ranges.size() + plan.checks[access.check].shared.size() > 1};
    if (!record.note.has_buffer()) return witness;
    const auto size = static_cast<std::int64_t>(record.note.size());
    const auto* origin =
        record.note.origin() < BufferNote::most_origins ? &plan.origins.at(record.note.origin()) : nullptr;
    const auto buffer = noun_for(record.note);
    if (record.note.origin() == BufferNote::freed) {
        witness.kind = Witness::Kind::freed_access;
        witness.memory = format("a freed {} of {}", buffer, counted(size, "byte"));
        return witness;
    }
    witness.memory = origin ? name_of(*origin, record.note, arrays) : format("the {} of a pointer from memory", buffer);
    if (record.offset >= 0 && record.offset <= size - access.needed) return witness;
    witness.kind = bad.is_in_padding ? Witness::Kind::padding_read
                   : origin          ? overrun_of(*origin)
                                     : Witness::Kind::buffer_overrun;
    witness.size = size;
    const auto array =
        origin && !origin->variable ? std::ranges::find(arrays, origin->offset, &GivenArray::parameter) : arrays.end();
    if (array != arrays.end() && array->dimensions.size() > 1 && array->dense_bytes() == record.note.size())
        witness.array = *array;
    return witness;
}

}  // namespace launchcheck::ptx
