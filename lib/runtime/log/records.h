// What a hook appends to its thread's log for a call that has succeeded. A record is copied as bytes, and points only
// to what is never freed, but for a launch's `details`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>
#include <type_traits>

#include "frameworks/python_launch.h"
#include "runtime/data/data_copy.h"
#include "runtime/kernels/kernel_record.h"
#include "runtime/memory/encoded_maps.h"
#include "runtime/memory/memory_map.h"
#include "runtime/streams/vector_clock.h"

namespace launchcheck {

struct PatchedFootprint;

// Under --faults mark: the GPU writes a sequence's `number` to its `slot` when the sequence comes to this launch.
struct Marker {
    const volatile std::uint32_t* slot = nullptr;
    std::uint32_t number = 0;
    std::uint32_t ordinal = 0;  // Among the sequence's launches, from 1.
};

// What only some launches have.
struct LaunchDetails {
    std::optional<PythonLaunch> python;
    const void* pytorch_stream = nullptr;  // The thread's, if the launch went to the default stream in its place.
    Marker marker;
    std::optional<Trace> trace;  // If the tracer had no room for it.
    bool is_node = false;        // It goes into a graph, and not to its stream.
    bool awaits_replay = false;  // A node whose findings wait until its graph runs.
    bool is_instrumented = false;
    bool is_paused = false;
    std::function<void(const GpuCheckHints&)> heed;  // Under --gpu-checks, for after a dry run with a finding.
    std::shared_ptr<const DataCopy> data;
    std::shared_ptr<const PatchedFootprint> patched;
};

namespace record {

// A hook is slower for each cache line that it writes. The block and the cluster of an accepted launch are small.
class PackedShape {
public:
    [[gnu::always_inline]] explicit PackedShape(const launchcheck::Launch& launch, bool overlaps)
        : grid_{launch.grid},
          block_{packed(launch.block)},
          cluster_{launch.cluster ? packed(*launch.cluster) : 0},
          shared_{launch.granted_shared()},
          cooperative_{launch.cooperative},
          graph_node_{launch.graph_node},
          overlaps_{overlaps},
          shared_mode_{launch.shared_mode},
          cluster_mode_{launch.cluster_mode} {}

    launchcheck::Launch unpacked() const {
        const auto cluster = cluster_ != 0 ? std::optional{sides_of(cluster_)} : std::nullopt;
        return {grid_, sides_of(block_), shared_, cluster, cooperative_, graph_node_, shared_mode_, cluster_mode_};
    }

    bool overlaps() const { return overlaps_; }

private:
    static constexpr unsigned side_bits = 12;

    static std::uint32_t packed(Dim3 size) { return (size.z << side_bits | size.y) << side_bits | size.x; }

    static Dim3 sides_of(std::uint32_t word) {
        constexpr std::uint32_t side = (1 << side_bits) - 1;
        return {word & side, word >> side_bits & side, word >> 2 * side_bits};
    }

    Dim3 grid_;
    std::uint32_t block_;
    std::uint32_t cluster_;
    std::uint32_t shared_;
    bool cooperative_ : 1;
    bool graph_node_ : 1;
    bool overlaps_;
    LimitMode shared_mode_;
    LimitMode cluster_mode_;
};

// Its arguments follow it, laid out as the kernel sees them. The bytes between two of them are stale.
struct Launch {
    const void* handle = nullptr;
    const KnownKernel* known = nullptr;  // Null if the driver would not describe the kernel.
    const Trace* trace = nullptr;
    LaunchDetails* details = nullptr;  // The reader deletes it.
    StreamKey stream;
    std::uint32_t argument_bytes = 0;
    PackedShape shape;
};

struct Replay {
    const void* executable = nullptr;
    const Trace* trace = nullptr;
    StreamKey stream;
    Marker marker;
    const Device* changed_on = nullptr;  // Null unless the graph has not run since it was built or changed.
    bool is_captured = false;
    bool is_instrumented = false;
};

// A copy or a set.
struct Transfer {
    StreamKey stream;
    const Trace* trace = nullptr;
    bool is_synchronous = false;
    std::optional<Extent> to;           // Nothing, if it may write anywhere.
    std::optional<std::uint64_t> from;  // For a copy.
    std::uint64_t value = 0;            // For a set.
    std::uint64_t sample = 0;           // Its number among the PinnedSamples, if it has one.
};

struct PinnedChanged {
    std::uint64_t sample = 0;
    std::uint64_t address = 0;
};

// The allocation is born at the record's moment.
struct Allocated {
    Allocation allocation;
    StreamKey stream;  // For one from a pool.
};

struct Freed {
    Extent range;  // In which the allocations begin.
    std::optional<StreamKey> stream;
    Moment began = 0;
    const Trace* trace = nullptr;
};

struct Exported {
    std::uint64_t address = 0;
};

struct ContextEnded {
    const void* context = nullptr;
    const Trace* trace = nullptr;
};

// Tensors come as often as launches do, so two fit a cache line.
struct TensorAllocated {
    std::uint64_t base = 0;
    std::uint64_t size : 62 = 0;
    bool is_of_capture : 1 = false;
    bool has_no_contents : 1 = false;
};

struct TensorFreed {
    std::uint64_t base = 0;
    const Trace* trace = nullptr;  // Only where a graph may point into the tensor.
};

struct PoolReuses {
    Extent range;
};

struct MapEncoded {
    EncodedMaps::Key key;
    TensorMap map;  // After cuTensorMapReplaceAddress, only its address.
    std::optional<EncodedMaps::Key> replaced;
};

using All = std::tuple<Launch, Replay, Transfer, Ordering, Allocated, Freed, Exported, ContextEnded, TensorAllocated,
                       TensorFreed, PoolReuses, MapEncoded, PinnedChanged>;

// A process that is killed is said to have left these unchecked.
template <class Record>
inline constexpr bool is_work =
    std::is_same_v<Record, Launch> || std::is_same_v<Record, Replay> || std::is_same_v<Record, Transfer>;

template <class Record, std::size_t Index = 0>
constexpr std::uint32_t type_of() {
    static_assert(std::is_trivially_copyable_v<Record>);
    if constexpr (std::is_same_v<Record, std::tuple_element_t<Index, All>>) {
        return Index;
    } else {
        return type_of<Record, Index + 1>();
    }
}

// Comes before each record.
struct Head {
    Moment moment = 0;
    std::uint32_t bytes = 0;  // Up to the next head.
    std::uint32_t type = 0;

    // Calls `visitor` with the record.
    template <class Visitor, std::size_t Index = 0>
    void visit(const Visitor& visitor) const {
        if (type == Index) return visitor(*reinterpret_cast<const std::tuple_element_t<Index, All>*>(this + 1));
        if constexpr (Index + 1 < std::tuple_size_v<All>) visit<Visitor, Index + 1>(visitor);
    }
};

static_assert(sizeof(Head) + sizeof(Launch) == 96);
static_assert(sizeof(Head) + sizeof(TensorAllocated) == 32 && sizeof(Head) + sizeof(TensorFreed) == 32);

// Does to a map what the record says of memory, if it says anything.
void apply(const Head& head, MemoryMap& memory);

}  // namespace record
}  // namespace launchcheck
