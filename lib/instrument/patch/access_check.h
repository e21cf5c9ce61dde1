// The check that NVIDIA's Sanitizer API puts before each access of a kernel's machine code, and what that check and the
// host tell each other. patch.cu compiles it for the GPU, and the tests' fake GPU runs it on the host.
//
// The check knows an access's address, but not the pointer behind it. So it only notes what might be bad, and
// judgement.h decides once the launch has ended:
//
// - An access in a buffer that the arguments name passes. The check notes that its instruction has been in that buffer.
// - Any other access is *near* if it lies within the reach of such a buffer, and else *far*.
//
// The check also notes who touches each buffer's first and last byte. Two launches that meet in such a byte are the
// witness of a race, and all other accesses cost no more for it.
//
// The check changes no access, so the kernel may fault right after it. A thread therefore waits until its access, or a
// better example of the same kind, has been written to the host's memory.
//
// A patch has 13 registers of its own. It must save any other as it begins, and each of those adds 6% to a kernel's
// time. So values have 32 bits where they can, and AccessCheck keeps its members on the stack.

#pragma once

#include <array>
#include <cstdint>

#ifdef __CUDACC__
#define LAUNCHCHECK_ON_GPU __host__ __device__ __forceinline__
#else
#define LAUNCHCHECK_ON_GPU inline
#endif

namespace launchcheck::patch {

// Each instruction has 16 bytes, so nearby instructions never have the same slot. The first to come owns a slot, and
// nothing is noted of any other.
inline constexpr std::uint32_t instruction_slots = 256;
constexpr std::uint32_t slot_of(std::uint32_t instruction) { return instruction / 16 % instruction_slots; }

// A slot's history has a bit for each buffer that its owner has been in, and one for having been outside all of them.
inline constexpr std::uint32_t has_been_outside = 1;
constexpr std::uint32_t bit_of(std::uint32_t buffer) { return 2U << buffer % 16; }

struct alignas(8) Slot {
    std::uint32_t owner = 0;  // The instruction plus 1.
    std::uint32_t history = 0;
};

// An instruction that has been in a buffer is taken to run on from it for this many bytes. That is some rows of a
// matrix.
inline constexpr std::uint32_t reach = 64 << 10;
// The higher bits of a shared address tell a cluster's blocks apart.
inline constexpr std::uint32_t shared_window = 1 << 24;

// A launch keeps one access of each kind. Far accesses have several, by their instruction, since a read of a module's
// variable is far too.
enum Kind : std::uint8_t { misaligned, near_write, shared, near_read, first_far, kinds = first_far + 4 };

struct Access {
    static constexpr std::uint32_t write_bit = 1 << 16;
    static constexpr std::uint32_t update_bit = 1 << 17;  // Beside the write bit, for an atomic operation.
    static constexpr std::uint32_t strong_bit = 1 << 18;  // Such as a volatile access. CUDA 13.0's API does not tell.

    // The address must be a multiple of `bytes`, and `needed` bytes must lie in the buffer.
    static constexpr std::uint32_t form_of(std::uint32_t bytes, std::uint32_t needed, bool writes) {
        return bytes | needed << 8 | (writes ? write_bit : 0);
    }
    constexpr std::uint32_t bytes() const { return form & 0xff; }
    constexpr std::uint32_t needed() const { return form >> 8 & 0xff; }
    constexpr bool writes() const { return (form & write_bit) != 0; }
    // As the number of an AccessKind.
    constexpr std::uint32_t access_kind() const { return (form >> 16 & 1) + (form >> 17 & 1); }

    // For the last byte of a copy: the number of the buffer in which the copy began, plus 1.
    static constexpr unsigned start_shift = 19;
    constexpr std::uint32_t start() const { return form >> start_shift; }

    std::uint64_t address = 0;
    std::uint32_t instruction = 0;  // The low half of its address.
    std::uint32_t form = 0;
};

struct Record {
    Access access;
    std::uint32_t block_x = 0;
    std::uint32_t block_yz = 0;  // 16 bits each.
    std::uint32_t thread = 0;    // x, y and z in 11 bits each.
    std::uint32_t key = 0;       // Larger for a better example. It is 0 while the record is being written.
};

// Of each watched buffer, the first and the last byte each keep one access of each AccessKind.
inline constexpr std::uint32_t watched_buffers = 16;
inline constexpr std::uint32_t access_kinds = 3;
enum End : std::uint8_t { first_byte = 0, last_byte = access_kinds };
enum EndKey : std::uint8_t { after_another_kind = 1, before_any_other };

// In the host's memory, which outlives a fault. It is all zeros at first.
struct Results {
    std::array<std::array<Record, 2>, kinds> records;  // The two are written in turn, so one is always whole.
    std::array<Slot, instruction_slots> slots;         // Those whose owner has been outside.
    std::array<std::array<Record, 2 * access_kinds>, watched_buffers> ends;  // By the End plus the kind.
    std::uint32_t may_signal = 0;                                            // An access was atomic or strong.
};

struct alignas(16) Buffer {
    std::uint64_t base = 0;
    std::uint64_t end = 0;
};

// In the GPU's memory. The buffers follow it, by their address.
struct Table {
    Results* results = nullptr;
    std::uint32_t buffers = 0;
    std::uint32_t spare_bits = 0;  // A read may go on for as long as only these bits of its address change.
    std::uint32_t shared_end = 0;

    // The rest is the GPU's own.
    std::uint32_t lock = 0;
    std::array<std::uint32_t, kinds> best_keys{};
    std::array<std::uint32_t, kinds> written_keys{};
    std::array<std::uint32_t, watched_buffers> ends{};  // A bit for each of their records that is taken.
    std::uint32_t may_signal = 0;
    std::array<Slot, instruction_slots> slots{};
    // Of each slot's owner. An end of the buffer is left out until an access of the owner's kind has touched it.
    std::array<Buffer, instruction_slots> first_buffers{};
};

LAUNCHCHECK_ON_GPU const Buffer* buffers_of(const Table& table) { return reinterpret_cast<const Buffer*>(&table + 1); }

// The number of the first buffer that begins after the address.
LAUNCHCHECK_ON_GPU std::uint32_t buffer_after(const Table& table, std::uint64_t address) {
    std::uint32_t next = 0;
    for (auto end = table.buffers; next < end;) {
        const auto middle = (next + end) / 2;
        const bool is_after = address >= buffers_of(table)[middle].base;
        next = is_after ? middle + 1 : next;
        end = is_after ? end : middle;
    }
    return next;
}

// `Gpu` has the thread's place, the atomic operations and the fences.
template <class Gpu>
class AccessCheck {
public:
    LAUNCHCHECK_ON_GPU AccessCheck(Table& table, const Access& access)
        : table_{&table}, address_{access.address}, instruction_{access.instruction}, form_{access.form} {}

    // Most instructions stay in one buffer, and then need only this one load.
    LAUNCHCHECK_ON_GPU static bool is_as_before(const Table& table, std::uint32_t instruction, std::uint64_t address,
                                                std::uint32_t bytes) {
        const auto buffer = table.first_buffers[slot_of(instruction)];
        return address >= buffer.base && address + bytes <= buffer.end && (address & (bytes - 1)) == 0;
    }

    LAUNCHCHECK_ON_GPU void in_shared_memory() const {
        const auto offset = static_cast<std::uint32_t>(address_) % shared_window;
        if (offset + form().needed() > table_->shared_end) keep(example_of(shared, shared_window - offset));
    }

    LAUNCHCHECK_ON_GPU void in_global_memory() const {
        const bool is_aligned = (address_ & (form().bytes() - 1)) == 0;
        if (const auto example = is_aligned ? by_its_place() : example_of(misaligned, 1)) keep(example);
    }

    // For a bulk or tensor copy, whose first byte is the access. A copy that begins in a buffer must end there.
    LAUNCHCHECK_ON_GPU void as_copy_to(std::uint64_t last) {
        const auto next = buffer_after(*table_, address_);
        const bool runs_on = next > 0 && is_within(next - 1) && last > address_ && last > last_allowed_in(next - 1);
        if (runs_on) {
            address_ = last;
            form_ = form_ | next << Access::start_shift;
        }
        if (const auto example = runs_on ? example_of(near_kind(), 3 * reach) : by_its_place()) keep(example);
    }

private:
    // A key and a kind, or 0 for a good access.
    LAUNCHCHECK_ON_GPU static std::uint32_t example_of(std::uint32_t kind, std::uint32_t rank) {
        return rank * kinds + kind;
    }

    LAUNCHCHECK_ON_GPU Access form() const { return {0, 0, form_}; }
    LAUNCHCHECK_ON_GPU Kind near_kind() const { return form().writes() ? near_write : near_read; }

    LAUNCHCHECK_ON_GPU std::uint64_t last_allowed_in(std::uint32_t buffer) const {
        return (buffers_of(*table_)[buffer].end - 1) | (form().writes() ? 0 : table_->spare_bits);
    }

    LAUNCHCHECK_ON_GPU bool is_within(std::uint32_t buffer) const { return address_ < buffers_of(*table_)[buffer].end; }

    LAUNCHCHECK_ON_GPU const Buffer& buffer() const { return buffers_of(*table_)[buffer_]; }

    LAUNCHCHECK_ON_GPU bool touches(End end) const {
        return end == first_byte ? address_ == buffer().base : address_ + form().bytes() >= buffer().end;
    }

    LAUNCHCHECK_ON_GPU std::uint32_t record_of(End end) const { return end + form().access_kind(); }

    LAUNCHCHECK_ON_GPU std::uint32_t is_watched(End end) const {
        return buffer_ < watched_buffers ? ~table_->ends[buffer_] >> record_of(end) & 1 : 0;
    }

    // The host reads these records only after the launch's end.
    LAUNCHCHECK_ON_GPU void note_end(End end) const {
        if (!touches(end) || is_watched(end) == 0) return;
        const auto taken = Gpu::set_bits(table_->ends[buffer_], 1U << record_of(end));
        if ((taken >> record_of(end) & 1) != 0) return;
        auto& record = table_->results->ends[buffer_][record_of(end)];
        Gpu::store(record.key, (taken >> end) % (1 << access_kinds) == 0 ? before_any_other : after_another_kind);
        fill(record);
    }

    LAUNCHCHECK_ON_GPU void enter_buffer() const {
        note_end(first_byte);
        note_end(last_byte);
        if (!note(bit_of(buffer_))) return;
        if (table_->first_buffers[slot_of(instruction_)].end != 0 && !touches(first_byte) && !touches(last_byte))
            return;
        const volatile auto at_start = is_watched(first_byte);
        const volatile auto at_end = is_watched(last_byte);
        Gpu::store(table_->first_buffers[slot_of(instruction_)], {buffer().base + at_start, buffer().end - at_end});
    }

    LAUNCHCHECK_ON_GPU std::uint32_t by_its_place() const {
        if ((form_ & (Access::update_bit | Access::strong_bit)) != 0 && table_->may_signal == 0)
            Gpu::store(table_->results->may_signal, table_->may_signal = 1);
        buffer_ = buffer_after(*table_, address_) - 1;
        if (buffer_ + 1 > 0 && is_within(buffer_)) enter_buffer();
        const auto next = buffer_ + 1;
        if (next > 0) {
            const auto last_allowed = last_allowed_in(next - 1);
            if (address_ + form().needed() - 1 <= last_allowed) return 0;
        }
        // An access whose instruction has been in a buffer is a better example than any other that is near.
        const bool has_left_one =
            note(has_been_outside) && Gpu::load(table_->slots[slot_of(instruction_)].history) != has_been_outside;
        const auto example = by_distance(next > 0 && is_within(next - 1) ? 0 : distance_to_buffers(next));
        return example + (has_left_one && example % kinds < first_far ? example_of(0, reach) : 0);
    }

    LAUNCHCHECK_ON_GPU std::uint64_t distance_to_buffers(std::uint32_t next) const {
        constexpr auto never = ~std::uint64_t{0};
        const auto past = next == 0 ? never : address_ - buffers_of(*table_)[next - 1].end;
        const auto before = next < table_->buffers ? buffers_of(*table_)[next].base - address_ : never;
        return past < before ? past : before;
    }

    // The nearest access is the best example of its kind. But of those that are far, the farthest is the likeliest to
    // fault. Only that distance's top 6 bits count, so that few are written.
    LAUNCHCHECK_ON_GPU std::uint32_t by_distance(std::uint64_t distance) const {
        if (distance < reach) return example_of(near_kind(), reach - static_cast<std::uint32_t>(distance));
        const auto shift = Gpu::bit_width(distance) - 6;
        return example_of(first_far + slot_of(instruction_) % (kinds - first_far),
                          64 * shift + static_cast<std::uint32_t>(distance >> shift));
    }

    // Returns whether the instruction owns its slot.
    LAUNCHCHECK_ON_GPU bool note(std::uint32_t bits) const {
        auto& slot = table_->slots[slot_of(instruction_)];
        const auto owner = slot.owner != 0 ? slot.owner : Gpu::store_if_zero(slot.owner, instruction_ + 1);
        if (owner != 0 && owner != instruction_ + 1) return false;
        if ((bits & ~slot.history) == 0) return true;
        auto history = Gpu::set_bits(slot.history, bits);
        if ((bits & ~history) == 0 || ((history | bits) & has_been_outside) == 0) return true;
        // Another thread may store fewer bits meanwhile, and then stores again.
        for (std::uint32_t told = 0; (history = Gpu::load(slot.history)) != told; told = history) {
            auto& copy = table_->results->slots[slot_of(instruction_)];
            Gpu::store(copy.owner, instruction_ + 1);
            Gpu::store(copy.history, history);
            Gpu::fence_for_host();
        }
        return true;
    }

    // The lock is freed within the loop that takes it, since the lanes of a warp may run in step.
    LAUNCHCHECK_ON_GPU void keep(std::uint32_t key) const {
        auto& written = table_->written_keys[key % kinds];
        if (written >= key) return;
        const bool is_best = Gpu::raise(table_->best_keys[key % kinds], key) < key;
        while (Gpu::load(written) < key) {
            if (!is_best || Gpu::store_if_zero(table_->lock, 1) != 0) continue;
            if (const auto last = Gpu::load(written); last < key) {
                write(key, last);
                Gpu::store(written, key);
            }
            Gpu::unlock(table_->lock);
        }
    }

    LAUNCHCHECK_ON_GPU void fill(Record& record) const {
        Gpu::store(record.access.address, address_);
        Gpu::store(record.access.instruction, instruction_);
        Gpu::store(record.access.form, form_);
        Gpu::store(record.block_x, Gpu::block_x());
        Gpu::store(record.block_yz, Gpu::block_yz());
        Gpu::store(record.thread, Gpu::thread());
    }

    // A fault may end the thread at any point.
    LAUNCHCHECK_ON_GPU void write(std::uint32_t key, std::uint32_t last_key) const {
        auto* record = table_->results->records[key % kinds].data();
        if (last_key != 0 && Gpu::load(record->key) == last_key) ++record;
        Gpu::store(record->key, 0);
        Gpu::fence_for_host();
        fill(*record);
        Gpu::fence_for_host();
        Gpu::store(record->key, key);
        Gpu::fence_for_host();
    }

    // These are volatile, so that they lie on the stack and take no registers.
    Table* volatile table_;
    volatile std::uint64_t address_;
    volatile std::uint32_t instruction_;
    volatile std::uint32_t form_;
    // The last that begins at the address or before it. To set it at once would slow the check of shared memory.
    mutable volatile std::uint32_t buffer_;
};

}  // namespace launchcheck::patch
