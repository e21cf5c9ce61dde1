#include "frameworks/cupy.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "model/text.h"

namespace launchcheck {
namespace {

// As PyMethodDef. Cython's methods take one argument, or an array or a tuple of them.
struct Method {
    using Function = PythonObject*(PythonObject* self, void* arguments, std::ptrdiff_t count, PythonObject* names);
    enum : int { takes_tuple = 0x3, takes_one = 0x8, takes_array = 0x82 };

    const char* name;
    Function* function;
    int flags;
};

struct Wrapped {
    const Interpreter* python = nullptr;
    PoolListener listener;
    Method malloc{};
    decltype(PythonType::deallocate) deallocate = nullptr;
    decltype(PythonType::call) call = nullptr;
    const PythonType* pointer_type = nullptr;
    std::size_t address_in_pointer = 0;  // In words, as is the next.
    std::size_t address_in_owner = 0;
};

constinit Wrapped cupy;  // Written once, under the GIL.
constinit std::atomic<bool> cupy_is_watched;
constinit thread_local std::array<PythonObject*, 3> current_call{};

std::span<const std::uint64_t> words_of(const PythonObject* object) {
    return {reinterpret_cast<const std::uint64_t*>(object), object->type->basic_size / sizeof(std::uint64_t)};
}

// The size that `malloc` was asked for. Null if the arguments are a tuple, and the size came as a keyword.
PythonObject* size_among(void* arguments) {
    if (cupy.malloc.flags == Method::takes_array) return *static_cast<PythonObject**>(arguments);
    auto* const given = static_cast<PythonObject*>(arguments);
    if (cupy.malloc.flags == Method::takes_one) return given;
    return cupy.python->tuple_size(given) == 1 ? cupy.python->tuple_item(given, 0) : nullptr;
}

PythonObject* allocate_array(PythonObject* pool, void* arguments, std::ptrdiff_t count, PythonObject* names) {
    auto* const pointer = cupy.malloc.function(pool, arguments, count, names);
    auto* const size = pointer && pointer->type == cupy.pointer_type ? size_among(arguments) : nullptr;
    const auto address =
        size && std::string_view{size->type->name} == "int" ? words_of(pointer)[cupy.address_in_pointer] : 0;
    if (address == 0) return pointer;
    // PooledMemory.free() gives memory back, and clears its address before we see the object end.
    cupy.listener.reuses(address, cupy.python->as_size(size));
    cupy.listener.allocated(address, cupy.python->as_size(size), true);
    return pointer;
}

void free_array(PythonObject* owner) {
    if (const auto address = words_of(owner)[cupy.address_in_owner]) cupy.listener.freed(address);
    cupy.deallocate(owner);
}

PythonObject* call_raw_kernel(PythonObject* kernel, PythonObject* arguments, PythonObject* keywords) {
    const auto outer = std::exchange(current_call, {kernel, arguments, keywords});
    auto* const result = cupy.call(kernel, arguments, keywords);
    current_call = outer;
    return result;
}

// A descriptor has its Method after its type and two names, and a function of Cython's has its Method first.
Method* method_of(PythonObject* function) {
    const std::string_view type = function->type->name;
    const std::size_t word = type == "method_descriptor" ? 5 : type.ends_with("cython_function_or_method") ? 2 : 0;
    auto* const method = word == 0 ? nullptr : std::bit_cast<Method*>(words_of(function)[word]);
    if (!method || !module_at(method) || std::string_view{method->name} != "malloc") return nullptr;
    const auto flags = method->flags;
    return flags == Method::takes_one || flags == Method::takes_array || flags == Method::takes_tuple ? method
                                                                                                      : nullptr;
}

// The index of the object's first word with this value, or 0.
std::size_t word_with(const PythonObject* object, std::uint64_t value) {
    const auto words = words_of(object);
    const auto found = std::ranges::find(words, value);
    return found == words.end() ? 0 : found - words.begin();
}

}  // namespace

// CuPy's slots are wrapped in place. So each pool is watched on each thread, and the program sees its usual objects.
void watch_cupy(const void* init_function, const PoolListener& listener) {
    const auto module = cupy_is_watched ? std::nullopt : module_at(init_function);
    const auto* python = module && contains_any(module->path(), {"/cupy/"}) ? Interpreter::find() : nullptr;
    const auto answer = python ? python->ask("cupy_layout") : std::nullopt;
    if (!answer || cupy_is_watched) return;
    std::vector<std::uint64_t> numbers;
    for (const auto each : split(*answer, ',')) numbers.push_back(whole_number<std::uint64_t>(each).value());
    const auto object = [&](std::size_t index) { return std::bit_cast<PythonObject*>(numbers.at(index)); };
    auto* const kernel_type = static_cast<PythonType*>(object(0));
    auto* const malloc = method_of(object(1));
    auto* const owner_type = static_cast<PythonType*>(object(2));
    const auto in_owner = word_with(object(3), numbers.at(5));
    const auto in_pointer = word_with(object(4), numbers.at(5));
    if (!malloc || !kernel_type->call || in_owner == 0 || in_pointer == 0) return;

    cupy = {.python = python,
            .listener = listener,
            .malloc = *malloc,
            .deallocate = owner_type->deallocate,
            .call = kernel_type->call,
            .pointer_type = object(4)->type,
            .address_in_pointer = in_pointer,
            .address_in_owner = in_owner};
    owner_type->deallocate = free_array;
    malloc->function = allocate_array;
    kernel_type->call = call_raw_kernel;
    cupy_is_watched = true;
}

bool is_cupy_watched() { return cupy_is_watched; }

std::array<PythonObject*, 3> raw_kernel_call() { return current_call; }

}  // namespace launchcheck
