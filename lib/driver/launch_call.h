#pragma once

// The driver's ways of describing a launch, as one.

#include <cuda.h>

#include <algorithm>
#include <array>
#include <vector>

#include "driver/driver.h"
#include "model/launch.h"

namespace launchcheck {

struct LaunchCall {
    const void* handle = nullptr;  // A CUfunction or a CUkernel.
    Launch launch;
    CUstream stream = nullptr;
    void* const* values = nullptr;  // kernelParams
    void* const* extra = nullptr;
    CUcontext context = nullptr;  // A graph node may name its own.
    CUgraphNode node = nullptr;
    bool overlaps = false;  // A programmatic dependent launch.
};

template <class Handle>
Handle as_handle(const void* handle) {
    return static_cast<Handle>(const_cast<void*>(handle));
}

inline bool is_created_stream(CUstream stream) {
    return stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD;
}

// The headers that we build with may be older than these. The value of each is an int.
inline constexpr unsigned cluster_mode_attribute = 17;  // CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE
inline constexpr unsigned shared_mode_attribute = 18;   // CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE
inline constexpr auto shared_mode_setting =
    static_cast<CUfunction_attribute>(17);  // CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE

struct JudgedAttribute {
    unsigned id;
    int since;  // The driver's version.
};

inline constexpr auto judged_attributes = std::to_array<JudgedAttribute>({{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 0},
                                                                          {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 0},
                                                                          {cluster_mode_attribute, 13020},
                                                                          {shared_mode_attribute, 13020}});

// By the driver's number for it. One that we do not know may allow anything.
inline LimitMode limit_mode(int number) {
    return static_cast<LimitMode>(std::min(static_cast<unsigned>(number), static_cast<unsigned>(LimitMode::oversized)));
}

inline void apply_attribute(Launch& launch, unsigned id, const CUlaunchAttributeValue& value) {
    if (id == cluster_mode_attribute) launch.cluster_mode = limit_mode(value.cooperative);
    if (id == shared_mode_attribute) launch.shared_mode = limit_mode(value.cooperative);
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.cooperative = value.cooperative != 0;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        launch.set_cluster({value.clusterDim.x, value.clusterDim.y, value.clusterDim.z});
    }
}

// For the driver's launch configuration and all versions of a kernel node's parameters, which share these names.
template <class Parameters>
Launch launch_in(const Parameters& from) {
    return {{from.gridDimX, from.gridDimY, from.gridDimZ},
            {from.blockDimX, from.blockDimY, from.blockDimZ},
            from.sharedMemBytes};
}

template <class Parameters>
LaunchCall node_call(const Parameters& node) {
    LaunchCall call{node.func, launch_in(node), nullptr, node.kernelParams, node.extra};
    call.launch.graph_node = true;
    if constexpr (requires { node.kern; }) {
        if (!node.func) {
            call.handle = node.kern;
            call.context = node.ctx;
        }
    }
    return call;
}

// Adds those of judged_attributes that are set on a node.
void add_node_attributes(const Driver& driver, CUgraphNode node, Launch& launch);

std::optional<LaunchCall> read_kernel_node(const Driver& driver, CUgraphNode node);

// What a graph's nodes other than kernels may do.
struct OtherNodes {
    bool write = false;   // To memory.
    bool signal = false;  // To work outside the graph, or wait for that.

    static OtherNodes of_any_kind() { return {true, true}; }
};

struct GraphNodes {
    std::vector<LaunchCall> kernels;
    OtherNodes others;
};

// Those of its child graphs too.
GraphNodes read_nodes(const Driver& driver, CUgraph graph);

}  // namespace launchcheck
