#pragma once

#include <string>
#include <string_view>

#include "callsite/symbolizer.h"
#include "model/site.h"

namespace launchcheck {

class SiteFinder {
public:
    // The user's own line in a trace, for a call about the kernel with this demangled name.
    Site site_of(const Trace& trace, std::string_view kernel);

    // The frame that called CUDA, whoever's it is.
    Frame caller_in(const Trace& trace);

    // The symbol that starts at an address, still mangled, or nothing.
    std::string symbol_at(const void* address);

private:
    std::vector<Frame> native_frames(const Trace& trace, bool with_installed);
    std::vector<Frame> frames_lost_to_jump(std::uintptr_t in_stub, std::uintptr_t in_caller);

    Symbolizer symbolizer_;
};

}  // namespace launchcheck
