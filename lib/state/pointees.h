#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "model/memory_facts.h"
#include "process/host_memory.h"
#include "state/state.h"

namespace launchcheck {

// Tells what addresses pointed to. It is for after a failure: making one reads the process's memory map.
class Pointees {
public:
    explicit Pointees(const State& state) : state_{state} {}

    // As the host saw it at that moment.
    Pointee at(std::uint64_t address, Moment moment) const;

    // As a kernel that was launched then would find it.
    Pointee for_launch(std::uint64_t address, Moment moment, StreamKey stream);

private:
    Pointee of(std::uint64_t address, const std::optional<MemoryMap::Past>& past) const;
    bool reads_host_memory(const void* context);

    const State& state_;
    HostMemory host_;
    std::map<const void*, bool> reads_host_memory_;
};

}  // namespace launchcheck
