// The check that NVIDIA's Sanitizer API puts before each access of a kernel's machine code, and what that check and the
// host tell each other. patch.cu compiles it for the GPU, and the tests' fake GPU runs it on the host.
//
// The check knows an access's address, but not the pointer behind it. So it only notes what might be bad, and
// judgement.h decides once the launch has ended:
//
// - An access in a buffer that the arguments name passes. The check notes that its instruction has been in that buffer.
// - Any other access is *near* if it lies within the reach of such a buffer, and else *far*.
//
// The check changes no access, so the kernel may fault right after it. A thread therefore waits until its access, or a
// better example of the same kind, has been written to the host's memory.

#pragma once

#include <array>
#include <cstdint>

#ifdef __CUDACC__
#define LAUNCHCHECK_ON_GPU __device__ __forceinline__
#else
#define LAUNCHCHECK_ON_GPU inline
#endif

namespace launchcheck::patch {

// Instructions share these by their address. Each has 16 bytes, so a kernel's nearby instructions never share one.
inline constexpr std::uint32_t instruction_slots = 128;
constexpr std::uint32_t slot_of(std::uint64_t instruction) { return instruction / 16 % instruction_slots; }
constexpr std::uint32_t bit_of(std::uint32_t buffer) { return 1U << buffer % 32; }

// An instruction that has been in a buffer is taken to run on from it for this many bytes. That is some rows of a
// matrix.
inline constexpr std::uint64_t reach = 64 << 10;
inline constexpr std::uint64_t shared_window =
    1 << 24;  // The higher bits of a shared address tell a cluster's blocks apart.

// A launch keeps one access of each kind. Far accesses have several, by their instruction, since a read of a module's
// variable is far too.
enum Kind : std::uint8_t { misaligned, near_write, shared, near_read, first_far, kinds = first_far + 4 };

struct Access {
    std::uint64_t instruction = 0;
    std::uint64_t address = 0;
    std::uint32_t bytes = 0;   // Its address must be a multiple of these.
    std::uint32_t needed = 0;  // The bytes that must lie in the buffer.
    bool writes = false;
};

inline constexpr std::uint64_t write_fact = 1 << 8;

struct Record {
    std::uint64_t instruction;
    std::uint64_t address;
    std::uint64_t block;   // x in the low 32 bits, then y and z in 16 each.
    std::uint64_t thread;  // The same.
    std::uint64_t facts;   // The access's bytes, and `write_fact`.
    std::uint64_t key;     // Larger for a better example, and never 0.
    std::uint64_t sum;     // Of the words before it. A fault may end a thread in the middle of its record.
};

// In the host's memory, which outlives a fault. It is all zeros at first.
struct Results {
    std::array<std::array<Record, 2>, kinds> records;  // The two are written in turn, so one is always whole.
    // The bits of the buffers that an instruction has been in, if it has also been outside all of them.
    std::array<std::uint32_t, instruction_slots> has_been_in;
};

struct Buffer {
    std::uint64_t base = 0;
    std::uint64_t size = 0;
};

// In the GPU's memory. The buffers follow it, by their address.
struct Table {
    Results* results = nullptr;
    std::uint32_t buffers = 0;
    std::uint32_t read_granule = 1;  // A read may go on to the next multiple of this.
    std::uint32_t shared_end = 0;

    // The rest is the GPU's own.
    std::uint32_t lock = 0;
    std::array<std::uint32_t, kinds> best_keys{};
    std::array<std::uint32_t, kinds> written_keys{};
    std::array<std::uint32_t, kinds> writes{};
    // As in the results, and bit 32 once the instruction has been outside.
    std::array<std::uint64_t, instruction_slots> has_been_in{};
};

LAUNCHCHECK_ON_GPU const Buffer* buffers_of(const Table& table) { return reinterpret_cast<const Buffer*>(&table + 1); }

// The number of the first buffer that begins after the address.
LAUNCHCHECK_ON_GPU std::uint32_t buffer_after(const Table& table, std::uint64_t address) {
    std::uint32_t next = 0;
    for (auto left = table.buffers; left > 0;) {
        const auto half = left / 2;
        const bool is_after = address >= buffers_of(table)[next + half].base;
        next += is_after ? half + 1 : 0;
        left = is_after ? left - half - 1 : half;
    }
    return next;
}

// Whether a global access is good and there is nothing to note. A patch has few registers, and this needs no more.
LAUNCHCHECK_ON_GPU bool is_plainly_good(const Table& table, std::uint64_t instruction, std::uint64_t address,
                                        std::uint32_t bytes) {
    const auto next = buffer_after(table, address);
    if (next == 0 || (address & (bytes - 1)) != 0) return false;
    const auto& buffer = buffers_of(table)[next - 1];
    return address - buffer.base + bytes <= buffer.size &&
           (table.has_been_in[slot_of(instruction)] & bit_of(next - 1)) != 0;
}

// `Gpu` has the thread's place, the atomic operations and the fences.
template <class Gpu>
class AccessCheck {
public:
    LAUNCHCHECK_ON_GPU AccessCheck(Table& table, const Access& access) : table_{table}, access_{access} {}

    LAUNCHCHECK_ON_GPU void in_shared_memory() const {
        const auto offset = access_.address % shared_window;
        if (offset + access_.needed > table_.shared_end)
            keep({shared, static_cast<std::uint32_t>(shared_window - offset)});
    }

    LAUNCHCHECK_ON_GPU void in_global_memory() const {
        const auto example = (access_.address & (access_.bytes - 1)) != 0 ? Example{misaligned, 1} : by_its_place();
        if (example.key != 0) keep(example);
    }

private:
    struct Example {
        Kind kind{};
        std::uint32_t key = 0;  // 0 for a good access.
    };

    static constexpr std::uint64_t has_been_outside = std::uint64_t{1} << 32;

    LAUNCHCHECK_ON_GPU Example by_its_place() const {
        constexpr auto never = ~std::uint64_t{0};
        const auto address = access_.address;
        const auto* buffers = buffers_of(table_);
        const auto next = buffer_after(table_, address);
        const auto end = next > 0 ? buffers[next - 1].base + buffers[next - 1].size : 0;
        const std::uint64_t spare = access_.writes ? 0 : table_.read_granule - 1;
        const bool is_good = next > 0 && address <= ((end + spare) & ~spare) - access_.needed;
        note((address < end ? bit_of(next - 1) : 0) | (is_good ? 0 : has_been_outside));
        if (is_good) return {};

        const auto past = next == 0 ? never : address < end ? 0 : address - end;
        const auto before = next < table_.buffers ? buffers[next].base - address : never;
        auto distance = past < before ? past : before;
        if (distance < reach) {
            // The nearest access is the best example, of those whose instruction has been in a buffer.
            const bool has_left_one = Gpu::load(table_.has_been_in[slot_of(access_.instruction)]) != has_been_outside;
            return {access_.writes ? near_write : near_read,
                    static_cast<std::uint32_t>((has_left_one ? 2 : 1) * reach - distance)};
        }
        // The farthest access is the likeliest to fault. Only a distance's top 6 bits count, so that few are written.
        std::uint32_t shift = 1;
        for (; distance >= 64; distance /= 2) ++shift;
        return {static_cast<Kind>(first_far + slot_of(access_.instruction) % (kinds - first_far)),
                64 * shift + static_cast<std::uint32_t>(distance)};
    }

    LAUNCHCHECK_ON_GPU void note(std::uint64_t bits) const {
        const auto slot = slot_of(access_.instruction);
        if ((bits & ~table_.has_been_in[slot]) == 0) return;
        const auto before = Gpu::set_bits(table_.has_been_in[slot], bits);
        if ((bits & ~before) == 0 || ((before | bits) & has_been_outside) == 0) return;
        // Another thread may store fewer bits meanwhile, and then stores again.
        for (std::uint64_t told = 0, now = before | bits; now != told; now = Gpu::load(table_.has_been_in[slot])) {
            Gpu::store(table_.results->has_been_in[slot], static_cast<std::uint32_t>(told = now));
            Gpu::fence_for_host();
        }
    }

    // The lock is freed within the loop that takes it, since the lanes of a warp may run in step.
    LAUNCHCHECK_ON_GPU void keep(Example example) const {
        const auto [kind, key] = example;
        if (Gpu::load(table_.written_keys[kind]) >= key) return;
        const bool is_best = Gpu::raise(table_.best_keys[kind], key) < key;
        while (Gpu::load(table_.written_keys[kind]) < key) {
            if (!is_best || !Gpu::try_lock(table_.lock)) continue;
            if (Gpu::load(table_.written_keys[kind]) < key) write(kind, key);
            Gpu::unlock(table_.lock);
        }
    }

    LAUNCHCHECK_ON_GPU void write(Kind kind, std::uint32_t key) const {
        const auto turn = Gpu::load(table_.writes[kind]);
        auto& record = table_.results->records[kind][turn % 2];
        const auto facts = (access_.writes ? write_fact : 0) | access_.bytes;
        record = {access_.instruction,
                  access_.address,
                  Gpu::block(),
                  Gpu::thread(),
                  facts,
                  key,
                  access_.instruction + access_.address + Gpu::block() + Gpu::thread() + facts + key};
        Gpu::fence_for_host();
        Gpu::store(table_.writes[kind], turn + 1);
        Gpu::store(table_.written_keys[kind], key);
    }

    Table& table_;
    const Access& access_;
};

}  // namespace launchcheck::patch
