#pragma once

#include "dryrun/turn.h"

namespace launchcheck::ptx {

void calculate(const Turn& turn);
void move(const Turn& turn);
void select(const Turn& turn);

// For an instruction whose results we know nothing of.
void give_unknown_results(const Turn& turn);

void test_space(const Turn& turn);
void map_to_rank(const Turn& turn);

}  // namespace launchcheck::ptx
