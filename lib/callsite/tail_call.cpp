#include "callsite/tail_call.h"

#include <cstring>

#include "process/modules.h"
#include "process/processor.h"

namespace launchcheck {
namespace {

// Bytes that only look like a branch may point anywhere, so nothing is read that is not mapped.
std::string_view mapped(std::uintptr_t address, std::size_t size) {
    const auto module = module_at(address);
    return module ? module->mapped_bytes(address, size) : std::string_view{};
}

// Past entries of the procedure linkage table, and past a kernel's host function, which only jumps to its stub.
std::uintptr_t destination(std::uintptr_t function) {
    for (int hops = 0; hops < 4; ++hops) {
        const auto thunk = processor::thunk_at(mapped(function, processor::longest_thunk));
        if (!thunk) break;
        function = thunk->address;
        if (!thunk->is_pointer) continue;
        const auto pointer = mapped(thunk->address, sizeof function);
        if (pointer.empty()) break;
        std::memcpy(&function, pointer.data(), sizeof function);
    }
    return function;
}

}  // namespace

std::optional<std::uintptr_t> called_function(std::uintptr_t return_address) {
    const auto target = processor::call_at(mapped(return_address - processor::call_size, processor::call_size));
    return target ? std::optional{destination(*target)} : std::nullopt;
}

std::optional<std::uintptr_t> only_jump_to(std::uintptr_t target, std::uintptr_t function, std::size_t size) {
    const auto code = mapped(function, size);
    std::optional<std::uintptr_t> found;
    for (std::size_t at = 0; at < code.size(); at += processor::instruction_alignment) {
        const auto jump = processor::jump_at(code.substr(at));
        if (!jump || *jump - function < size || destination(*jump) != target) continue;
        if (found) return std::nullopt;
        found = function + at;
    }
    return found;
}

}  // namespace launchcheck
