// A launch usually comes with the GIL released, and taking it could deadlock. None is needed: while a thread is in a
// call to C, its own frames and the code that they refer to cannot change. So this reads them directly, and calls only
// functions that neither allocate nor count references.

#include "callsite/python_stack.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "model/digest.h"
#include "model/text.h"

namespace launchcheck {

// Offsets in CPython's structures, in a 64-bit build.
struct Python::Layout {
    std::string_view version;
    std::uint16_t thread_frame;
    std::optional<std::uint16_t> inner_frame;  // Where the thread points to a _PyCFrame that points to the frame.
    std::uint16_t frame_previous;
    std::uint16_t frame_code;
    std::uint16_t frame_instruction;  // An offset in the code, or from 3.11 on a pointer into it.
    std::uint16_t frame_locals;
    std::uint16_t code_file;
    std::uint16_t code_name;
    std::string_view line_function;
};

namespace {

constexpr std::string_view line_of_offset = "PyCode_Addr2Line";  // 3.11 exports none that takes a frame.

constexpr auto layouts = std::to_array<Python::Layout>({
    {"3.8.", 24, {}, 24, 32, 104, 360, 104, 112, "PyFrame_GetLineNumber"},
    {"3.9.", 24, {}, 24, 32, 104, 360, 104, 112, "PyFrame_GetLineNumber"},
    {"3.10.", 24, {}, 24, 32, 96, 352, 104, 112, "PyFrame_GetLineNumber"},
    {"3.11.", 56, 8, 48, 32, 56, 72, 112, 120, line_of_offset},
    {"3.12.", 56, 0, 8, 0, 56, 72, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
    {"3.13.", 72, {}, 8, 0, 56, 72, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
    {"3.14.", 72, {}, 8, 0, 56, 80, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
    {"3.15.", 72, {}, 8, 0, 56, 80, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
});

constexpr std::size_t object_type = 8;
constexpr std::size_t type_deallocate = 48;
constexpr std::size_t code_instructions_3_11 = 184;

using Object = const char*;

// From 3.14 on, a frame's references carry tags in their low bits.
Object pointer_at(Object object, std::size_t offset, std::uintptr_t tags = 0) {
    Object value = nullptr;
    std::memcpy(&value, object + offset, sizeof value);
    return value - (reinterpret_cast<std::uintptr_t>(value) & tags);
}

Object frame_of(Object thread, std::size_t offset, std::optional<std::uint16_t> inner_offset) {
    if (!thread) [[unlikely]]
        return nullptr;
    const auto* frame = pointer_at(thread, offset);
    return frame && inner_offset ? pointer_at(frame, *inner_offset) : frame;
}

void append_utf8(std::string& text, std::uint32_t point) {
    const bool escaped_byte = point >= 0xdc80 && point <= 0xdcff;  // How Python holds a path that is not UTF-8.
    const int trailing = point < 0x80 || escaped_byte ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    constexpr std::array<std::uint32_t, 4> leads{0, 0xc0, 0xe0, 0xf0};
    text += static_cast<char>(leads.at(trailing) | point >> (6 * trailing));
    for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
}

constinit std::array<std::atomic<std::uint64_t>, 1024> watched_codes{};  // A bit for each hash of an address.
constinit std::atomic<void (*)(void*)> real_free_code;

std::pair<std::atomic<std::uint64_t>&, std::uint64_t> bit_of(const void* code) {
    const auto hash = reinterpret_cast<std::uintptr_t>(code) * Digest::factor >> 48;
    return {watched_codes[hash / 64], std::uint64_t{1} << hash % 64};
}

void free_code(void* code) {
    if (const auto [word, bit] = bit_of(code); (word & bit) != 0) Python::end_generation();
    real_free_code.load()(code);
}

constexpr std::string_view this_thread_function = "PyGILState_GetThisThreadState";

std::optional<LoadedModule> interpreter_module() {
    const auto found = definitions_of(this_thread_function);
    return found.empty() ? std::nullopt : module_at(found.front());
}

std::string_view version_of(const LoadedModule& module) { return module.function<const char*()>("Py_GetVersion")(); }

}  // namespace

std::optional<std::string> Python::unknown_version() {
    const auto module = interpreter_module();
    if (!module || find()) return std::nullopt;
    const auto version = version_of(*module);
    return std::string{trimmed(version.substr(0, version.find_first_of("(|")))};
}

std::optional<Python> Python::find() {
    const auto module = interpreter_module();
    if (!module) return std::nullopt;
    const auto version = version_of(*module);
    const bool other_objects =
        version.find("free-threading") != std::string_view::npos || module->symbol("PyModule_Create2TraceRefs");
    const auto* layout = std::ranges::find_if(layouts, [&](auto& each) { return version.starts_with(each.version); });
    if (layout == layouts.end() || other_objects) return std::nullopt;
    const Python python{*module, *layout};
    return python.line_ && python.length_ && python.character_ ? std::optional{python} : std::nullopt;
}

const Python* Python::lasting() {
    static constinit std::atomic<const Python*> found;
    if (const auto python = found.load() ? std::nullopt : find()) found = new Python{*python};
    return found;
}

Python::Python(const LoadedModule& module, const Layout& layout)
    : module_{module},
      layout_{&layout},
      // A program that links to libpython may hold the one true copy of this object.
      code_type_{definitions_of("PyCode_Type").at(0)},
      this_thread_{module.function<Object()>(this_thread_function)},
      line_{module.symbol(layout.line_function)},
      length_{module.function<std::ptrdiff_t(Object)>("PyUnicode_GetLength")},
      character_{module.function<std::uint32_t(Object, std::ptrdiff_t)>("PyUnicode_ReadChar")} {}

std::string Python::string(Object unicode) const {
    std::string result;
    for (std::ptrdiff_t i = 0, size = length_(unicode); i < size; ++i) append_utf8(result, character_(unicode, i));
    return result;
}

Object Python::innermost_frame() const { return frame_of(this_thread_(), layout_->thread_frame, layout_->inner_frame); }

template <class Visit>
void Python::for_each_frame(std::size_t most, const Visit& visit) const {
    const auto* frame = innermost_frame();
    const bool by_offset = layout_->line_function == line_of_offset;
    for (std::size_t count = 0; frame && count < most; frame = pointer_at(frame, layout_->frame_previous)) {
        const auto* code = pointer_at(frame, layout_->frame_code, 3);
        if (!code || pointer_at(code, object_type) != code_type_) continue;  // An entry from C has no code.
        const auto offset = [&] {
            return static_cast<int>(pointer_at(frame, layout_->frame_instruction) - (code + code_instructions_3_11));
        };
        const auto line = by_offset ? reinterpret_cast<int (*)(Object, int)>(line_)(code, offset())
                                    : reinterpret_cast<int (*)(Object)>(line_)(frame);
        if (line > 0) visit(frame, code, line);
        ++count;
    }
}

std::vector<Frame> Python::stack(std::size_t most) const {
    std::vector<Frame> frames;
    for_each_frame(most, [&](Object /*frame*/, Object code, int line) {
        frames.push_back(
            {string(pointer_at(code, layout_->code_file)), line, string(pointer_at(code, layout_->code_name))});
    });
    return frames;
}

const void* Python::local(std::size_t number) const {
    const auto* frame = innermost_frame();
    return frame ? pointer_at(frame, layout_->frame_locals + number * sizeof frame, 3) : nullptr;
}

const void* Python::innermost_code() const {
    const auto* frame = innermost_frame();
    return frame ? pointer_at(frame, layout_->frame_code, 3) : nullptr;
}

Python::Walker::Walker(const Python& python)
    : this_thread_{python.this_thread_},
      thread_frame_{python.layout_->thread_frame},
      inner_frame_{python.layout_->inner_frame},
      frame_previous_{python.layout_->frame_previous},
      frame_code_{python.layout_->frame_code},
      frame_instruction_{python.layout_->frame_instruction} {}

// Each frame points to the next, so the processor would fetch them one by one. Most lie where they lay in the last
// walk, and are fetched all at once.
[[gnu::hot]] std::uint64_t Python::Walker::hash_of_frames() {
    const auto [previous, code, instruction] = std::array{frame_previous_, frame_code_, frame_instruction_};
    for (const auto* frame : std::span{frames_}.first(depth_)) {
        __builtin_prefetch(frame + previous);
        __builtin_prefetch(frame + instruction);
    }
    Digest digest;
    std::uint16_t depth = 0;
    for (const auto* frame = frame_of(this_thread_(), thread_frame_, inner_frame_); frame && depth < frames_.size();
         frame = pointer_at(frame, previous)) {
        frames_[depth++] = frame;
        digest.add(std::rotl(reinterpret_cast<std::uintptr_t>(pointer_at(frame, code)), 32) +
                   reinterpret_cast<std::uintptr_t>(pointer_at(frame, instruction)));
    }
    depth_ = depth;
    return digest.value;
}

void Python::watch_frames() const {
    const auto* const slot = static_cast<Object>(code_type_) + type_deallocate;
    const std::atomic_ref deallocate{*reinterpret_cast<void (**)(void*)>(const_cast<char*>(slot))};
    if (auto* const real = deallocate.load(); real != free_code) {
        real_free_code = real;
        deallocate = free_code;
    }
    for (auto [frame, left] = std::pair{innermost_frame(), 2 * max_frames}; frame && left > 0; --left) {
        const auto [word, bit] = bit_of(pointer_at(frame, layout_->frame_code, 3));
        word |= bit;
        frame = pointer_at(frame, layout_->frame_previous);
    }
}

// In this order, a thread that sees the new generation sets its bits after they were cleared.
void Python::end_generation() {
    for (auto& word : watched_codes) word.store(0, std::memory_order_relaxed);
    ++generation_;
}

std::uint64_t Python::fingerprint() const {
    constexpr std::uint64_t prime = 0x100000001b3;
    std::uint64_t hash = 0;
    // A code object's address alone may come back for other code, as from one notebook cell to the next.
    for_each_frame(max_frames, [&](Object /*frame*/, Object code, int line) {
        const auto* file = pointer_at(code, layout_->code_file);
        for (const auto* part : {code, file}) hash = (hash ^ reinterpret_cast<std::uintptr_t>(part)) * prime;
        hash = (hash ^ line) * prime;
    });
    return hash;
}

}  // namespace launchcheck
