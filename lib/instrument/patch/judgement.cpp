#include "instrument/patch/judgement.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "dryrun/rules/rules.h"
#include "instrument/findings.h"
#include "instrument/records.h"
#include "model/catalogue.h"
#include "model/text.h"

namespace launchcheck::patch {
namespace {

// The driver maps memory in pages of this size, so a bad access within it need not fault.
constexpr std::uint64_t page_bytes = 2 << 20;

// Of a kind's two records, the better one that is whole.
const Record* best_of(const std::array<Record, 2>& records) {
    const auto& best = *std::ranges::max_element(records, {}, &Record::key);
    return best.key == 0 ? nullptr : &best;
}

ThreadId thread_in(const Record& record) {
    constexpr std::uint32_t axis = 1 << 11;
    return {{record.block_x, record.block_yz & 0xffff, record.block_yz >> 16},
            {record.thread % axis, record.thread / axis % axis, record.thread / axis / axis}};
}

std::uint64_t distance_between(Extent buffer, std::uint64_t address) {
    return address < buffer.base ? buffer.base - address : address - std::min(address, buffer.end());
}

// The nearest buffer with a name, of those that have a bit in the mask.
const Bounds::Named* nearest_of(const Bounds& bounds, std::uint32_t mask, std::uint64_t address) {
    const Bounds::Named* nearest = nullptr;
    for (std::uint32_t i = 0; i < bounds.buffers.size(); ++i) {
        const auto& each = bounds.buffers[i];
        if (each.word && (mask & bit_of(i)) != 0 &&
            (!nearest || distance_between(each.bytes, address) < distance_between(nearest->bytes, address)))
            nearest = &each;
    }
    return nearest;
}

BadAccess described(const Record& record, Witness::Kind kind, const Bounds::Named* buffer) {
    const auto bytes = static_cast<std::uint8_t>(record.access.bytes());
    Witness witness{.kind = kind,
                    .thread = thread_in(record),
                    .offset = static_cast<std::int64_t>(record.access.address - (buffer ? buffer->bytes.base : 0)),
                    .memory = "the address space",
                    .writes = record.access.writes(),
                    .bytes = bytes,
                    .alignment = bytes};
    if (buffer && buffer->word) {
        witness.memory =
            format("the {} of {}", buffer->bytes.is_tensor ? "tensor" : "allocation", to_text(*buffer->word));
        witness.size = static_cast<std::int64_t>(buffer->bytes.size);
    }
    return {witness, record.access.instruction};
}

BadAccess past_shared_memory(const Record& record, const Bounds& bounds) {
    auto access = described(record, Witness::Kind::dynamic_shared_overrun, nullptr);
    access.witness.memory = "the block's shared memory";
    access.witness.offset = static_cast<std::int64_t>(record.access.address % shared_window - bounds.shared.base);
    access.witness.size = static_cast<std::int64_t>(bounds.shared.size);
    return access;
}

std::optional<BadAccess> judge_outside(const Record& record, const Results& results, const Bounds& bounds,
                                       bool has_faulted, Place place) {
    const auto [address, instruction, form] = record.access;
    if (const auto start = record.access.start()) {
        const auto& buffer = bounds.buffers.at(start - 1);
        if (!buffer.word) return std::nullopt;
        auto access = described(record, Witness::Kind::buffer_overrun, &buffer);
        access.is_end_of_copy = true;
        access.has_faulted = has_faulted && place != Place::allocation;
        return access;
    }
    const auto slot = results.slots.at(slot_of(instruction));
    const auto* left = nearest_of(bounds, slot.owner == instruction + 1 ? slot.history : 0, address);
    const auto distance = left ? distance_between(left->bytes, record.access.address) : uncountable;
    const bool is_bad = place == Place::allocation              ? distance < reach
                        : place == Place::known_to_driver_alone ? false
                                                                : distance < page_bytes || has_faulted;
    if (!is_bad) return std::nullopt;
    constexpr std::uint64_t lowest_mapped = std::uint64_t{1} << 32;  // Below this lie offsets from a null pointer.
    const bool is_null = !left && record.access.address < lowest_mapped;
    auto access = described(record, Witness::Kind::buffer_overrun,
                            left || is_null ? left : nearest_of(bounds, ~0U, record.access.address));
    access.place = place;
    access.has_faulted = has_faulted && place != Place::allocation;
    access.witness.may_mean_another = !left && !is_null;
    access.witness.is_certain = left || is_null || place == Place::freed;
    return access;
}

Finding overrun_finding(const BadAccess& access) {
    const auto& witness = access.witness;
    if (witness.size == 0) {
        return advised(rule::buffer_overrun,
                       format("{} {} address {:#x}, where nothing is allocated", to_text(witness.thread),
                              witness.writes ? "writes" : "reads", static_cast<std::uint64_t>(witness.offset)),
                       "No argument points near that address.", "Look for a pointer that is null, or was never set.");
    }
    const auto past = witness.offset - witness.size;
    auto finding =
        advised(rule::buffer_overrun, format("{}, which has {}", ptx::access_text(witness), witness.size),
                witness.offset < 0 ? format("That is {} before its start.", counted(-witness.offset, "byte"))
                : past > 0         ? format("That is {} past its end.", counted(past, "byte"))
                : past == 0        ? "That is the first byte past its end."
                                   : "That access runs past its end.",
                "Check the indices, sizes and strides that this launch is given, also those within its buffers.");
    if (access.is_end_of_copy)
        finding.notes.front() =
            format("That is the last byte of a bulk or tensor copy, {} past the end.", counted(past + 1, "byte"));
    explain_wrapped_index(finding, witness);
    if (witness.may_mean_another)
        finding.notes.emplace_back("The access may be meant for another buffer: this one is only the nearest.");
    return finding;
}

}  // namespace

Bounds bounds_for(const LaunchFacts& facts, const Arguments& arguments, bool reads_spare_bytes,
                  const FindAllocation& find, const std::function<bool(std::uint64_t)>& is_allocated) {
    const auto reserved = facts.device.reserved_shared_per_block;
    const auto shared = facts.kernel.static_shared.value_or(0) + facts.launch.granted_shared();
    // From sm_90 on, the reserved bytes come first.
    Bounds bounds{.shared = {facts.device.compute_capability.major >= 9 ? reserved : 0, shared},
                  .shared_end = to_dimension(reserved + shared),
                  .read_granule = reads_spare_bytes ? ptx::spare_read_granule : 1};
    auto& buffers = bounds.buffers;
    const auto add = [&](Extent bytes, std::optional<Arguments::Word> word) {
        if (std::ranges::none_of(buffers, [&](const auto& each) { return each.bytes.holds(bytes.base); }))
            buffers.push_back({bytes, word});
    };
    std::vector<std::uint64_t> between_tensors;
    for (const auto& word : arguments.words()) {
        if (const auto buffer = find(word.value)) {
            add(*buffer, word);
        } else if (is_allocated(word.value)) {
            between_tensors.push_back(word.value);
        }
    }
    // Their sizes are guesses, which must not hide a known buffer.
    for (const auto address : between_tensors) add({address, reach}, {});
    std::ranges::sort(buffers, {}, [](const Bounds::Named& each) { return each.bytes.base; });
    for (std::size_t i = 1; i < buffers.size(); ++i) {
        auto& before = buffers[i - 1].bytes;
        before.size = std::min(before.size, buffers[i].bytes.base - before.base);
    }
    return bounds;
}

std::size_t table_bytes(const Bounds& bounds) { return sizeof(Table) + bounds.buffers.size() * sizeof(Buffer); }

void write_table(char* to, const Bounds& bounds, std::uint64_t results) {
    const auto append = [&](const auto& value) {
        to = std::copy_n(reinterpret_cast<const char*>(&value), sizeof value, to);
    };
    append(Table{std::bit_cast<Results*>(results), to_dimension(bounds.buffers.size()), bounds.read_granule - 1,
                 bounds.shared_end});
    for (const auto& each : bounds.buffers) append(Buffer{each.bytes.base, each.bytes.end()});
}

std::optional<BadAccess> bad_access_in(const Results& results, const Bounds& bounds, bool has_faulted,
                                       const std::function<Place(std::uint64_t)>& place_of) {
    std::optional<BadAccess> doubtful;
    for (std::size_t kind = 0; kind < kinds; ++kind) {
        const auto* record = best_of(results.records.at(kind));
        if (!record || (kind == misaligned && !has_faulted)) continue;
        if (kind == misaligned || kind == shared) {
            auto access = kind == shared ? past_shared_memory(*record, bounds)
                                         : described(*record, Witness::Kind::misaligned_access,
                                                     nearest_of(bounds, ~0U, record->access.address));
            access.has_faulted = has_faulted;
            return access;
        }
        auto access = judge_outside(*record, results, bounds, has_faulted, place_of(record->access.address));
        if (access && access->witness.is_certain) return access;
        if (access) doubtful = std::move(access);
    }
    return doubtful;
}

Extent EndAccess::bytes() const {
    return {record.access.address,
            std::min<std::uint64_t>(record.access.bytes(), buffer.end() - record.access.address)};
}

Witness EndAccess::witness() const {
    const Bounds::Named named{buffer, word};
    auto witness = described(record, Witness::Kind::other, &named).witness;
    witness.buffer = buffer;
    return witness;
}

std::vector<EndAccess> end_accesses_in(const Results& results, const Bounds& bounds) {
    std::vector<EndAccess> accesses;
    for (std::size_t i = 0; i < std::min(bounds.buffers.size(), results.ends.size()); ++i) {
        const auto& [bytes, word] = bounds.buffers[i];
        for (const auto& record : results.ends.at(i)) {
            if (word && record.key != 0) accesses.push_back({record, bytes, *word});
        }
    }
    return accesses;
}

bool reads_old_bytes(const EndAccess& access, std::span<const EndAccess> all) {
    const auto is_others_store = [&](const EndAccess& each) {
        return each.access_kind() == AccessKind::writes && each.bytes().overlaps(access.bytes()) &&
               thread_in(each.record) != thread_in(access.record);
    };
    const bool may_poll =
        access.access_kind() == AccessKind::reads && (access.record.access.form & Access::strong_bit) != 0;
    return access.record.key == before_any_other && access.access_kind() != AccessKind::writes && !may_poll &&
           std::ranges::none_of(all, is_others_store);
}

Finding finding_for(const BadAccess& access) {
    const auto& witness = access.witness;
    auto finding =
        witness.kind == Witness::Kind::misaligned_access ? ptx::misaligned_finding(witness)
        : witness.kind == Witness::Kind::buffer_overrun
            ? overrun_finding(access)
            : advised(rule::shared_overrun, format("{}, which has {}", ptx::access_text(witness), witness.size),
                      "That is its static and its dynamic shared memory together.",
                      "Give the launch more dynamic shared memory, or mend the index.");
    if (access.place == Place::freed) finding.notes.emplace_back("The memory at that address had been freed.");
    finding.notes.emplace_back(access.has_faulted ? "The kernel then faulted." : not_stopped_note);
    return ptx::with_witness(std::move(finding), witness);
}

}  // namespace launchcheck::patch
