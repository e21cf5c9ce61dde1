#pragma once

#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

void calculate(const ExecutionContext& context);
void move(const ExecutionContext& context);
void select(const ExecutionContext& context);

// For an instruction whose results we know nothing of.
void give_unknown_results(const ExecutionContext& context);

void test_space(const ExecutionContext& context);
void map_to_rank(const ExecutionContext& context);

}  // namespace launchcheck::ptx
