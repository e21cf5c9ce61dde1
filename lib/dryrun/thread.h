#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dryrun/value.h"
#include "model/arguments.h"
#include "model/launch.h"
#include "model/witness.h"

namespace launchcheck::ptx {

struct Access {
    const Instruction* instruction = nullptr;
    Value address;  // In a shared array, its bits less `shared_base` are the offset.
    std::uint32_t bytes = 0;
    bool writes = false;
    std::size_t decisions = 0;  // How many came before it.
};

// What a thread did, as far as it could be followed.
struct ThreadRun {
    ThreadId id;
    bool finished = false;
    std::vector<Access> accesses;  // Those that are known to happen. An address may be unknown.
    bool may_store = false;        // To global memory.
    std::vector<bool> decisions;   // Whether each guarded instruction ran.
    std::vector<const Instruction*> barriers;
    std::vector<Wrap> compared_wraps;  // Against a bound.
    std::size_t steps = 0;
};

// Where each shared array is taken to begin.
inline constexpr std::uint64_t shared_base = 1 << 30;

struct Scene {
    const Program& program;
    Launch launch;  // With the block and the grid that really run.
    std::string arguments;
    std::vector<bool> unknown_parameters;  // By index. So are those that `arguments` is too short for.
    FindAllocation find_allocation;
};

ThreadRun run_thread(const Scene& scene, ThreadId id, std::size_t most_steps);

}  // namespace launchcheck::ptx
