#pragma once

#include <string_view>

#include "dryrun/snapshot.h"

namespace launchcheck {

// From such as "buffer:4000,ids.npy,1000,0.5,?": for each parameter a buffer of so many bytes, a buffer with the
// contents of a NumPy file, a number, or ? for a value that is not known. Throws InputError.
void add_typed_arguments(Snapshot& snapshot, std::string_view typed);

}  // namespace launchcheck
