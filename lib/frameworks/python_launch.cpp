#include "frameworks/python_launch.h"

#include <algorithm>
#include <span>

#include "callsite/python_stack.h"
#include "frameworks/cupy.h"
#include "frameworks/pytorch_tensors.h"
#include "model/text.h"

namespace launchcheck {
namespace {

enum class ArgumentSource : std::uint8_t { none, script, torch_operator };

struct LaunchingFrame {
    std::string_view file;
    std::string_view function;
    ArgumentSource source = ArgumentSource::none;
    Language language = Language::cuda;
};

// Where a script is run, the framework has let go of the GIL for the driver's call alone, and takes it again right
// after. So for us to take it a moment earlier cannot deadlock.
constexpr auto launching_frames = std::to_array<LaunchingFrame>({
    {"triton/runtime/jit.py", "run", ArgumentSource::script, Language::triton},
    {"triton/backends/nvidia/driver.py", "__call__", ArgumentSource::script, Language::triton},
    {"triton/backends/nvidia/driver.py", "inner", ArgumentSource::script, Language::triton},
    {"numba/cuda/dispatcher.py", "launch", ArgumentSource::script, Language::numba},
    {"numba/cuda/cudadrv/driver.py", "safe_cuda_api_call", ArgumentSource::script, Language::numba},
    {"torch/_ops.py", "__call__", ArgumentSource::torch_operator},
});

LaunchingFrame launching_frame() {
    if (raw_kernel_call().front()) return {.source = ArgumentSource::script, .language = Language::cupy};
    const auto* python = Python::lasting();
    for (const auto& frame : python ? python->stack(1) : std::vector<Frame>{}) {
        for (const auto& known : launching_frames) {
            if (frame.function == known.function && frame.file.ends_with(known.file)) return known;
        }
    }
    return {};
}

template <class Number>
Number number_of(std::string_view field) {
    return whole_number<Number>(field).value_or(0);
}

GivenArray array_from(std::span<const std::string_view> fields) {
    const auto type = fields[3].substr(fields[3].rfind('.') + 1);
    GivenArray array{std::string{fields[1]},
                     number_of<std::uint64_t>(fields[2]),
                     std::string{type},
                     {kind_named(type), number_of<std::uint32_t>(fields[4])}};
    const auto sizes = split(fields[5], ',');
    const auto strides = split(fields[6], ',');
    for (std::size_t i = 0; i < sizes.size() && !fields[5].empty(); ++i)
        array.dimensions.push_back({number_of<std::uint64_t>(sizes[i]), number_of<std::int64_t>(strides.at(i))});
    array.is_compiled_for = fields[0] == "typed array";
    return array;
}

// The scripts' facts are:
//   source, PATH
//   remedy, TEXT
//   varargs, NUMBER
//   array or typed array, LABEL, ADDRESS, TYPE, BYTES, SHAPE, STRIDES
//   scalar, LABEL, INDEX, TYPE, BYTES, VALUE
PythonKernel launch_from(std::string_view answer) {
    PythonKernel launch;
    for (const auto line : split(answer, '\n')) {
        const auto fields = split(line, '\t');
        if (fields[0] == "source") launch.source = fields.at(1);
        if (fields[0] == "remedy") launch.ptx_remedy = fields.at(1);
        if (fields[0] == "varargs") launch.varargs = whole_number<std::size_t>(fields.at(1));
        if (fields[0].ends_with("array") && fields.size() == 7) launch.given.arrays.push_back(array_from(fields));
        if (fields[0] == "scalar" && fields.size() == 6)
            launch.given.scalars.push_back({std::string{fields[1]}, number_of<std::uint32_t>(fields[2]),
                                            std::string{fields[3]}, number_of<std::uint32_t>(fields[4]),
                                            std::string{fields[5]}});
    }
    return launch;
}

constexpr std::size_t operators_varargs = 1;  // The `args` of __call__(self, *args, **kwargs).

PythonLaunch operator_launch() {
    PythonLaunch launch{{tensors_in_local(operators_varargs)}, false};
    for (auto& array : launch.given.arrays) array.label = format("the operator's argument {}", array.parameter);
    return launch;
}

}  // namespace

// A framework drops some arguments and adds others, so an array is known by its address. Arrays that share an
// address are matched in their order, if the kernel has the same order.
GivenValues PythonLaunch::placed(const Arguments& arguments) const {
    GivenValues result{.scalars = given.scalars};
    auto words = arguments.words();
    if (is_in_order) std::erase_if(words, [](const Arguments::Word& each) { return !each.is_whole(); });
    for (auto word = words.begin(); word != words.end(); ++word) {
        std::vector<const GivenArray*> there;
        for (const auto& array : given.arrays) {
            if (array.address == word->value && array.address != 0 && array.type.bytes != 0) there.push_back(&array);
        }
        const std::size_t count = std::ranges::count(words, word->value, &Arguments::Word::value);
        if (there.size() != count || (count > 1 && !is_in_order)) continue;
        const auto earlier = std::ranges::count(words.begin(), word, word->value, &Arguments::Word::value);
        auto& array = result.arrays.emplace_back(*there.at(earlier));
        array.parameter = arguments.layout.at(word->index).offset + word->offset;
        if (array.label.empty()) array.label = "the tensor of " + to_text(*word);
    }
    return result;
}

std::optional<PythonKernel> python_launch() {
    const auto source = launching_frame().source;
    if (auto tensors = bound_tensors(); source != ArgumentSource::script && !tensors.empty())
        return PythonKernel{{{std::move(tensors)}, false}};
    if (source == ArgumentSource::torch_operator) return PythonKernel{operator_launch(), {}, {}, operators_varargs};
    const auto answer =
        source == ArgumentSource::script ? Interpreter::find()->ask("describe", raw_kernel_call()) : std::nullopt;
    return answer ? std::optional{launch_from(*answer)} : std::nullopt;
}

LaunchReader::LaunchReader(const PythonKernel& first) : is_operator_{!first.is_in_order} {
    if (!first.varargs) return;
    const auto& described = first.given.arrays;
    const auto tensors = tensors_in_local(*first.varargs);
    const auto are_one = [](const GivenArray& one, const GivenArray& other) {
        return one.address == other.address && one.type_name == other.type_name && one.dimensions == other.dimensions;
    };
    if (!std::ranges::equal(tensors, described, are_one)) return;
    code_ = Python::lasting()->innermost_code();
    varargs_ = *first.varargs;
    for (std::size_t i = 0; i < tensors.size(); ++i) labels_[tensors[i].parameter] = described[i].label;
}

std::optional<PythonLaunch> LaunchReader::read() const {
    if (!code_ || Python::lasting()->innermost_code() != code_) return python_launch();
    if (is_operator_) return operator_launch();
    PythonLaunch launch{{tensors_in_local(varargs_)}};
    std::erase_if(launch.given.arrays, [&](const GivenArray& each) { return !labels_.contains(each.parameter); });
    for (auto& array : launch.given.arrays) {
        array.label = labels_.at(array.parameter);
        array.is_compiled_for = true;
    }
    return launch;
}

Language language_of_launch() { return launching_frame().language; }

std::string ptx_from_python() {
    return launching_frame().source == ArgumentSource::script
               ? Interpreter::find()->ask("ptx", raw_kernel_call()).value_or("")
               : "";
}

}  // namespace launchcheck
