// A launch usually comes with the GIL released, and taking it could deadlock. None is needed: while a thread is in a
// call to C, its own frames and the code that they refer to cannot change. So this reads them directly, and calls only
// functions that neither allocate nor count references.

#include "callsite/python_stack.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "model/text.h"

namespace launchcheck {

// Offsets in CPython's structures, in a 64-bit build.
struct Python::Layout {
    std::string_view version;
    std::size_t thread_frame;
    std::optional<std::size_t> inner_frame;  // Where the thread points to a _PyCFrame that points to the frame.
    std::size_t frame_previous;
    std::size_t frame_code;
    std::size_t frame_locals;
    std::size_t code_file;
    std::size_t code_name;
    std::string_view line_function;
};

namespace {

constexpr std::string_view line_of_offset = "PyCode_Addr2Line";  // 3.11 exports none that takes a frame.

constexpr auto layouts = std::to_array<Python::Layout>({
    {"3.8.", 24, {}, 24, 32, 360, 104, 112, "PyFrame_GetLineNumber"},
    {"3.9.", 24, {}, 24, 32, 360, 104, 112, "PyFrame_GetLineNumber"},
    {"3.10.", 24, {}, 24, 32, 352, 104, 112, "PyFrame_GetLineNumber"},
    {"3.11.", 56, 8, 48, 32, 72, 112, 120, line_of_offset},
    {"3.12.", 56, 0, 8, 0, 72, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
    {"3.13.", 72, {}, 8, 0, 72, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
    {"3.14.", 72, {}, 8, 0, 80, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
    {"3.15.", 72, {}, 8, 0, 80, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
});

constexpr std::size_t object_type = 8;
constexpr std::size_t frame_instruction_3_11 = 56;
constexpr std::size_t code_instructions_3_11 = 184;

using Object = const char*;

// From 3.14 on, a frame's references carry tags in their low bits.
Object pointer_at(Object object, std::size_t offset, std::uintptr_t tags = 0) {
    Object value = nullptr;
    std::memcpy(&value, object + offset, sizeof value);
    return value - (reinterpret_cast<std::uintptr_t>(value) & tags);
}

void append_utf8(std::string& text, std::uint32_t point) {
    const bool escaped_byte = point >= 0xdc80 && point <= 0xdcff;  // How Python holds a path that is not UTF-8.
    const int trailing = point < 0x80 || escaped_byte ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    constexpr std::array<std::uint32_t, 4> leads{0, 0xc0, 0xe0, 0xf0};
    text += static_cast<char>(leads.at(trailing) | point >> (6 * trailing));
    for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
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

template <class Visit>
void Python::for_each_frame(std::size_t most, const Visit& visit) const {
    const auto* thread = this_thread_();
    const auto* frame = thread ? pointer_at(thread, layout_->thread_frame) : nullptr;
    if (frame && layout_->inner_frame) frame = pointer_at(frame, *layout_->inner_frame);
    const bool by_offset = layout_->line_function == line_of_offset;
    for (std::size_t count = 0; frame && count < most; frame = pointer_at(frame, layout_->frame_previous)) {
        const auto* code = pointer_at(frame, layout_->frame_code, 3);
        if (!code || pointer_at(code, object_type) != code_type_) continue;  // An entry from C has no code.
        const auto offset = [&] {
            return static_cast<int>(pointer_at(frame, frame_instruction_3_11) - (code + code_instructions_3_11));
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
    Object found = nullptr;
    for_each_frame(1, [&](Object frame, Object /*code*/, int /*line*/) {
        found = pointer_at(frame, layout_->frame_locals + number * sizeof found, 3);
    });
    return found;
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
