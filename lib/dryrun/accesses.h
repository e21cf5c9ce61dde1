// The instructions that read and write memory at once.

#pragma once

#include "dryrun/turn.h"

namespace launchcheck::ptx {

void load(const Turn& turn);
void store(const Turn& turn);
void update_atomically(const Turn& turn);
void move_matrix(const Turn& turn);

// What it touches is unknown from then on.
void run_unmodelled(const Turn& turn);

}  // namespace launchcheck::ptx
