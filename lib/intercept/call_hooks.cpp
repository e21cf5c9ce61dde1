#include "intercept/call_hooks.h"

#include <bit>

namespace launchcheck::hook {

CUresult not_initialised(std::string_view call) {
    if (was_forked()) emit(failure_of({call}, CUDA_ERROR_NOT_INITIALIZED));
    return CUDA_ERROR_NOT_INITIALIZED;
}

CUresult shaped_call(const Shape& shape, WordCall call, const std::array<Word, 6>& words) {
    event::Call seen{.name = call.name, .is_noted = shape.is_noted};
    if (shape.stream != none)
        seen.stream =
            call.resolve(shape.stream == default_stream ? nullptr : std::bit_cast<CUstream>(words.at(shape.stream)));
    if (shape.count != none) seen.bytes = words.at(shape.count) * shape.unit;
    if (shape.to != none) seen.operands[0] = {"destination", words.at(shape.to), shape.to_device};
    if (shape.from != none) seen.operands[1] = {"source", words.at(shape.from), shape.from_device};
    const auto pass_on = [&] { return std::apply(call, words); };
    // A copy of nothing returns at once.
    if (!shape.waits || seen.bytes == 0U) return watched(seen, pass_on);
    const auto began = call_begins();
    return watched(seen, pass_on, [&] { return event::StreamAwaited{seen.stream, began}; });
}

}  // namespace launchcheck::hook
