// The instructions that read and write memory at once.

#pragma once

#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

void load(const ExecutionContext& context);
void store(const ExecutionContext& context);
void update_atomically(const ExecutionContext& context);
void move_matrix(const ExecutionContext& context);

// What it touches is unknown from then on.
void run_unmodelled(const ExecutionContext& context);

}  // namespace launchcheck::ptx
