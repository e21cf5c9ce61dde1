// As in pytorch.cpp, no function that we put in PyTorch's way has a destructor to run.

#include "frameworks/pytorch_tensors.h"

#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <utility>

#include "callsite/python_stack.h"
#include "frameworks/interpreter.h"
#include "frameworks/pytorch.h"
#include "model/libraries.h"
#include "model/text.h"
#include "process/environment.h"
#include "process/modules.h"

namespace launchcheck {
namespace {

struct ScalarType {
    std::string_view name;
    std::uint32_t bytes;
};

// By the numbers that PyTorch's saved files rely on.
constexpr auto scalar_types = std::to_array<ScalarType>({{"uint8", 1},
                                                         {"int8", 1},
                                                         {"int16", 2},
                                                         {"int32", 4},
                                                         {"int64", 8},
                                                         {"float16", 2},
                                                         {"float32", 4},
                                                         {"float64", 8},
                                                         {"complex32", 4},
                                                         {"complex64", 8},
                                                         {"complex128", 16},
                                                         {"bool", 1},
                                                         {},
                                                         {},
                                                         {},
                                                         {"bfloat16", 2}});

// Nothing if the address is not mapped.
std::optional<std::uintptr_t> word_at(std::uintptr_t address) {
    std::uintptr_t word = 0;
    const iovec to{&word, sizeof word};
    const iovec from{std::bit_cast<void*>(address), sizeof word};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof word ? std::optional{word} : std::nullopt;
}

// PyTorch's stable interface in C, whose handle is the address of an at::Tensor.
class StableInterface {
public:
    // PyTorch is never unloaded.
    static const StableInterface* find() {
        static constinit std::atomic<const StableInterface*> found;
        const auto library = found.load() ? std::nullopt : module_named("libtorch_cpu.so");
        const auto tables = library ? definitions_of("_ZTVN3c1010TensorImplE") : std::vector<void*>{};
        if (!tables.empty())
            found = new StableInterface{*library, reinterpret_cast<std::uintptr_t>(tables.front()) + 2 * sizeof(void*)};
        return found;
    }

    // A subclass, and a sparse, nested or batched tensor, might call into Python or throw.
    std::optional<GivenArray> array_of(const PythonObject* object) const {
        const std::string_view type = object->type->name;
        if (type != "Tensor" && type != "Parameter") return std::nullopt;
        const auto* words = std::bit_cast<const std::uintptr_t*>(object);
        // Up to PyTorch 2.9, a flag comes before the at::Tensor in the Python object.
        for (std::size_t index = 2; handle_index_ == 0 && index <= 3; ++index) {
            if (word_at(words[index]) == plain_table_) handle_index_ = index;
        }
        const auto* handle = &words[handle_index_];
        return handle_index_ == 0 ? std::nullopt : array_at(handle);
    }

    std::optional<GivenArray> array_at(const std::uintptr_t* handle) const {
        constexpr int on_gpu = 1;
        if (*std::bit_cast<const std::uintptr_t*>(*handle) != plain_table_) return std::nullopt;
        const auto type = type_of_(handle).value_or(scalar_types.size());
        if (device_of_(handle) != on_gpu || type >= scalar_types.size() || scalar_types.at(type).bytes == 0)
            return std::nullopt;
        const auto [name, bytes] = scalar_types.at(type);
        const auto address = address_of_(handle);
        const auto dimensions = dimensions_of_(handle);
        const auto sizes = sizes_of_(handle);
        const auto strides = strides_of_(handle);
        if (!address || !dimensions || !sizes || !strides) return std::nullopt;
        GivenArray array{.address = *address, .type_name = std::string{name}, .type = {kind_named(name), bytes}};
        array.dimensions.reserve(*dimensions);
        for (std::int64_t i = 0; i < *dimensions; ++i) array.dimensions.push_back({(*sizes)[i], (*strides)[i] * bytes});
        return array;
    }

private:
    template <class Answer>
    struct Getter {
        Getter(const LoadedModule& library, std::string_view what)
            : get{library.function<int(const void*, Answer*)>(format("aoti_torch_get_{}", what))} {}

        std::optional<Answer> operator()(const void* handle) const {
            Answer answer{};
            return get && get(handle, &answer) == 0 ? std::optional{answer} : std::nullopt;
        }

        int (*get)(const void*, Answer*);
    };

    StableInterface(const LoadedModule& library, std::uintptr_t plain_table)
        : library_{library}, plain_table_{plain_table} {}

    LoadedModule library_;
    std::uintptr_t plain_table_;
    mutable std::atomic<std::size_t> handle_index_ = 0;  // Among a Python object's words, once it is known.
    Getter<std::uint32_t> type_of_{library_, "dtype"};
    Getter<int> device_of_{library_, "device_type"};
    Getter<std::uint64_t> address_of_{library_, "data_ptr"};
    Getter<std::int64_t> dimensions_of_{library_, "dim"};
    Getter<const std::uint64_t*> sizes_of_{library_, "sizes"};
    Getter<const std::int64_t*> strides_of_{library_, "strides"};
};

// A function may drop its tensors before it returns, so they are read at once.
thread_local std::vector<GivenArray> tensors_of_call;
constinit thread_local bool is_in_bound_call = false;

// With no `argument`, the holder is a new tensor.
[[gnu::noinline]] void note_tensor(const void* holder, const PythonObject* argument) noexcept try {
    constexpr std::size_t most_kept = 64;  // A function may make tensors in a loop.
    const auto* reader = is_in_bound_call && is_pytorchs_pool_watched() ? StableInterface::find() : nullptr;
    auto array = !reader    ? std::nullopt
                 : argument ? reader->array_of(argument)
                            : reader->array_at(static_cast<const std::uintptr_t*>(holder));
    if (!array) return;
    if (!std::exchange(has_bound_tensors, true)) tensors_of_call.clear();
    // An argument is loaded once for each overload that is tried.
    const auto is_same = [&](const GivenArray& each) {
        return each.address == array->address && each.type_name == array->type_name &&
               each.dimensions == array->dimensions;
    };
    if (tensors_of_call.size() < most_kept && std::ranges::none_of(tensors_of_call, is_same))
        tensors_of_call.push_back(std::move(*array));
} catch (const std::exception&) {
    has_bound_tensors = false;
}

// All of an extension's functions go through one dispatcher, which has up to four arguments. Around it we learn when a
// call begins and ends.
using Dispatcher = Register (*)(Register, Register, Register, Register);
constexpr std::size_t most_dispatchers = 32;
std::array<Dispatcher, most_dispatchers> real_dispatchers{};  // The GIL guards them.

template <std::size_t Index>
Register dispatch(Register a, Register b, Register c, Register d) {
    is_in_bound_call = true;
    has_bound_tensors = false;
    const auto result = real_dispatchers[Index](a, b, c, d);
    is_in_bound_call = has_bound_tensors = false;
    return result;
}

constexpr auto dispatchers = []<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array<Dispatcher, most_dispatchers>{dispatch<Index>...};
}
(std::make_index_sequence<most_dispatchers>{});

// The start of a PyMethodDef.
struct MethodDefinition {
    const char* name;
    Dispatcher function;
};

// pybind11 makes each definition on the heap. Any other may be in memory that cannot be written.
[[gnu::noinline]] void wrap_dispatcher(MethodDefinition& definition) noexcept try {
    auto* const slot =
        std::ranges::find_if(real_dispatchers, [&](Dispatcher each) { return !each || each == definition.function; });
    if (slot == real_dispatchers.end() || module_at(&definition)) return;
    *slot = std::exchange(definition.function, dispatchers.at(slot - real_dispatchers.begin()));
} catch (const std::exception&) {  // The function's tensors stay unknown.
}

// Python makes a function with the first from 3.9 on, and with the second before.
constexpr std::array function_makers{"PyCMethod_New", "PyCFunction_NewEx"};

template <std::size_t Index>
struct FunctionMaker {
    static Register make(MethodDefinition* definition, Register self, Register module, Register type) {
        wrap_dispatcher(*definition);
        return real(definition, self, module, type);
    }

    static inline decltype(&make) real = nullptr;
};

bool (*real_load)(void* caster, const PythonObject* object, bool converts) = nullptr;

bool load_tensor(void* caster, const PythonObject* object, bool converts) {
    const bool is_tensor = real_load(caster, object, converts);
    if (is_tensor) note_tensor(caster, object);
    return is_tensor;
}

// Each has at most eight words as arguments, and returns a tensor that nothing else has a view of.
constexpr std::array tensor_makers{"_ZN2at4_ops19empty_memory_format4callE", "_ZN2at4_ops5zeros4callE",
                                   "_ZN2at4_ops10empty_like4callE", "_ZN2at4_ops10zeros_like4callE",
                                   "_ZNK2at10TensorBase21__dispatch_contiguousE"};

template <std::size_t Index>
struct TensorMaker {
    static Returned make(Register a, Register b, Register c, Register d, Register e, Register f, Register g,
                         Register h) {
        auto tensor = real(a, b, c, d, e, f, g, h);
        if (has_bound_tensors) note_tensor(&tensor, nullptr);
        return tensor;
    }

    static inline decltype(&make) real = nullptr;
};

template <template <std::size_t> class Maker, std::size_t Count>
void watch_makers(const LoadedModule& module, const std::array<const char*, Count>& names) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        (redirect_import(module, names[Index], Maker<Index>::make, Maker<Index>::real), ...);
    }
    (std::make_index_sequence<Count>{});
}

}  // namespace

std::vector<GivenArray> tensors_in_local(std::size_t local) {
    const auto* python = Interpreter::find();
    const auto* tuple = static_cast<const PythonObject*>(Python::lasting()->local(local));
    const auto* tensors = tuple && std::string_view{tuple->type->name} == "tuple" ? StableInterface::find() : nullptr;
    const auto size = tensors ? python->tuple_size(tuple) : 0;
    std::vector<GivenArray> arrays;
    arrays.reserve(std::min<std::size_t>(size, 7));  // More would not fit the blocks that malloc keeps at hand.
    for (std::ptrdiff_t i = 0; i < size; ++i) {
        if (auto array = tensors->array_of(python->tuple_item(tuple, i)))
            arrays.emplace_back(std::move(*array)).parameter = static_cast<std::uint32_t>(i);
    }
    return arrays;
}

// The layouts matter only for the user's own kernels, and to read them slows each call.
void watch_extension(const void* init_function) {
    const auto module = module_at(init_function);
    if (!module || (is_installed(module->path()) && value_of("LAUNCHCHECK_OWN").empty())) return;
    constexpr std::string_view load = "_ZN8pybind116detail11type_casterIN2at6TensorEvE4loadENS_6handleEb";
    if (!redirect_import(*module, load, load_tensor, real_load)) return;
    watch_makers<FunctionMaker>(*module, function_makers);
    watch_makers<TensorMaker>(*module, tensor_makers);
}

std::vector<GivenArray> bound_tensors() { return has_bound_tensors ? tensors_of_call : std::vector<GivenArray>{}; }

void forget_bound_tensors(Extent bytes) noexcept {
    std::erase_if(tensors_of_call, [&](const GivenArray& each) { return bytes.holds(each.address); });
}

}  // namespace launchcheck
