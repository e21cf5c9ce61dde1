// Which buffers a dry run of a kernel needs the contents of. The code alone tells that, since a copy must be queued
// before the launch.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/facts.h"
#include "ptx/module.h"

namespace launchcheck::ptx {

// A variable, or else eight bytes of the arguments that may be a pointer.
struct DataSource {
    std::optional<Variable> variable;
    std::uint32_t offset = 0;  // Among the arguments.
    bool is_read = false;
    bool steers = false;  // An address, a branch or a mask may depend on what is read there.
    bool is_written = false;
};

struct DataUse {
    std::vector<DataSource> sources;  // Empty unless one of them steers.
    bool gathers = false;             // An address may come from data, as may a plain store's if it `scatters`.
    bool scatters = false;
};

// `program` is that kernel of the outline.
DataUse data_use_of(const Program& program, const Outline& outline, const std::string& symbol, Language launcher);

}  // namespace launchcheck::ptx
