// A launch usually comes with the GIL released, and taking it could deadlock. None is needed: while a thread is in a
// call to C, its own frames and the code that they refer to cannot change. So this reads them directly, and calls only
// functions that neither allocate nor count references.

#include "callsite/python_stack.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace launchcheck {
namespace {

// Offsets in CPython's structures, in a 64-bit build.
struct Layout {
    std::string_view version;
    std::size_t thread_frame;
    std::optional<std::size_t> inner_frame;  // Where the thread points to a _PyCFrame that points to the frame.
    std::size_t frame_previous;
    std::size_t frame_code;
    std::size_t code_file;
    std::size_t code_name;
    const char* line_of_frame;  // 3.11 exports no such function.
};

constexpr auto layouts = std::to_array<Layout>({
    {"3.8.", 24, {}, 24, 32, 104, 112, "PyFrame_GetLineNumber"},
    {"3.9.", 24, {}, 24, 32, 104, 112, "PyFrame_GetLineNumber"},
    {"3.10.", 24, {}, 24, 32, 104, 112, "PyFrame_GetLineNumber"},
    {"3.11.", 56, 8, 48, 32, 112, 120, nullptr},
    {"3.12.", 56, 0, 8, 0, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
    {"3.13.", 72, {}, 8, 0, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
    {"3.14.", 72, {}, 8, 0, 112, 120, "PyUnstable_InterpreterFrame_GetLine"},
});

constexpr std::size_t object_type = 8;
constexpr std::size_t frame_instruction_3_11 = 56;
constexpr std::size_t code_instructions_3_11 = 184;
constexpr std::size_t max_frames = 64;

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

class Interpreter {
public:
    explicit Interpreter(const LoadedModule& module) : module_{module} {}

    template <class Result, class... Arguments>
    auto function(std::string_view name) const -> Result (*)(Arguments...) {
        return reinterpret_cast<Result (*)(Arguments...)>(module_.symbol(name));
    }

    const Layout* layout() const {
        const std::string_view version = function<const char*>("Py_GetVersion")();
        const bool other_objects =
            version.find("free-threading") != std::string_view::npos || module_.symbol("PyModule_Create2TraceRefs");
        const auto* found =
            std::ranges::find_if(layouts, [&](auto& each) { return version.starts_with(each.version); });
        return found == layouts.end() || other_objects || !length_ || !character_ ? nullptr : found;
    }

    bool is_code(Object object) const { return object && pointer_at(object, object_type) == code_type_; }

    std::string string(Object unicode) const {
        std::string result;
        for (std::ptrdiff_t i = 0, size = length_(unicode); i < size; ++i) append_utf8(result, character_(unicode, i));
        return result;
    }

    int line(const Layout& layout, Object frame, Object code) const {
        if (layout.line_of_frame) return function<int, Object>(layout.line_of_frame)(frame);
        const auto offset = pointer_at(frame, frame_instruction_3_11) - (code + code_instructions_3_11);
        return function<int, Object, int>("PyCode_Addr2Line")(code, static_cast<int>(offset));
    }

private:
    const LoadedModule& module_;
    // A program that links to libpython may hold the one true copy of this object.
    const void* code_type_ = definitions_of("PyCode_Type").at(0);
    std::ptrdiff_t (*length_)(Object) = function<std::ptrdiff_t, Object>("PyUnicode_GetLength");
    std::uint32_t (*character_)(Object,
                                std::ptrdiff_t) = function<std::uint32_t, Object, std::ptrdiff_t>("PyUnicode_ReadChar");
};

}  // namespace

std::optional<LoadedModule> python_interpreter() {
    const auto found = definitions_of("PyGILState_GetThisThreadState");
    return found.empty() ? std::nullopt : module_at(found.front());
}

std::vector<Frame> python_stack(const LoadedModule& interpreter) {
    const Interpreter python{interpreter};
    const auto* layout = python.layout();
    const auto* thread = layout ? python.function<Object>("PyGILState_GetThisThreadState")() : nullptr;
    if (!thread) return {};
    const auto* frame = pointer_at(thread, layout->thread_frame);
    if (frame && layout->inner_frame) frame = pointer_at(frame, *layout->inner_frame);

    std::vector<Frame> frames;
    for (; frame && frames.size() < max_frames; frame = pointer_at(frame, layout->frame_previous)) {
        const auto* code = pointer_at(frame, layout->frame_code, 3);
        if (!python.is_code(code)) continue;  // The frame that marks an entry from C has none.
        const auto line = python.line(*layout, frame, code);
        if (line <= 0) continue;
        frames.push_back({python.string(pointer_at(code, layout->code_file)), line,
                          python.string(pointer_at(code, layout->code_name))});
    }
    return frames;
}

}  // namespace launchcheck
