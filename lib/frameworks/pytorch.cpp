// PyTorch's exceptions pass through the functions that we put in its way, with another unwinder than ours. So none of
// those has a destructor to run.

#include "frameworks/pytorch.h"

#include <atomic>
#include <typeinfo>
#include <utility>

#include "binary/elf_file.h"
#include "callsite/lent_stack.h"
#include "model/text.h"
#include "model/witness.h"
#include "process/module_file.h"
#include "process/redirect.h"

namespace launchcheck {

// A C++ object of any size, which is built in the caller's own place. A move would fail to link.
struct Returned {
    Returned(Returned&& other) noexcept;
};

namespace {

using Word = std::uint64_t;

constinit PoolListener pytorch_listener;
Returned (*real_allocate)(void* allocator, Word size) = nullptr;
void (*real_report)(Word block, std::int64_t change, Word allocated, Word reserved, Word device) = nullptr;
Returned (*real_execute)(Word, Word, Word, Word, Word, Word, Word, Word) = nullptr;
int (*graph_task)() = nullptr;

// The thread's call of `allocate`, and the block that the allocator has taken for it.
struct Allocating {
    bool is_under_way = false;
    Extent block;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Allocating allocating;

// It is called for each block, under the allocator's lock. One from raw_alloc is known only by its rounded size. So
// is one that torch.compile restores for a graph's output.
[[gnu::hot]] void report_block(Word block, std::int64_t change, Word allocated, Word reserved, Word device) {
    if (change < 0) {
        pytorch_listener.freed(block);
    } else if (allocating.is_under_way) {
        allocating.block = {block, static_cast<Word>(change)};
    } else {
        pytorch_listener.allocated(block, change, false);
    }
    real_report(block, change, allocated, reserved, device);
}

// With caching turned off no block is reported, and the driver knows the bounds.
void note_request(Word size) {
    const auto block = std::exchange(allocating, {}).block;
    if (size != 0 && size <= block.size) pytorch_listener.allocated(block.base, size, true);
}

[[gnu::hot]] Returned allocate_tensor(void* allocator, Word size) {
    allocating = {.is_under_way = true};
    auto pointer = real_allocate(allocator, size);
    note_request(size);
    return pointer;
}

// Engine::execute has seven arguments, or eight.
Returned execute_backward(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) {
    const bool has_lent = lend_stack([] { return graph_task() >= 0; });
    auto gradients = real_execute(a, b, c, d, e, f, g, h);
    if (has_lent) take_stack_back();
    return gradients;
}

// The wheels keep their symbols. In a stripped build there is none to object.
bool has_other_name(const LoadedModule& module, const void* function, std::string_view part) {
    const auto file = ModuleFile::of(module);
    const auto symbols = file ? Elf{file->bytes()}.symbols() : Elf::Symbols{};
    bool is_named = false;
    for (std::uint64_t i = 0; i < symbols.size(); ++i) {
        const auto symbol = symbols.entry(i);
        if (module.base() + symbol.st_value != reinterpret_cast<std::uintptr_t>(function)) continue;
        if (contains_any(symbols.name(symbol), {part})) return false;
        is_named = is_named || ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
    }
    return is_named;
}

// Under cudaMallocAsync the driver knows the bounds, and a plugged-in allocator is not ours to know.
void watch_allocator(const LoadedModule& module, void** virtual_table) {
    constexpr std::size_t allocate_slot = 2;  // After the two destructors.
    if (!module.contains(reinterpret_cast<std::uintptr_t>(virtual_table))) return;
    const std::string_view type = static_cast<const std::type_info*>(virtual_table[-1])->name();
    auto** const slot = virtual_table + allocate_slot;
    if (!type.ends_with("6Native22NativeCachingAllocatorE") || has_other_name(module, *slot, "8allocateEm")) return;
    real_allocate = reinterpret_cast<decltype(real_allocate)>(*slot);
    if (redirect_import(module, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", report_block, real_report))
        module.overwrite(slot, reinterpret_cast<void*>(&allocate_tensor));
}

void watch_backward_passes() {
    constexpr std::string_view execute =
        "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_";
    const auto module = module_named("libtorch_python.so");
    const auto import = module ? module->import(execute) : std::nullopt;
    const auto tasks = definitions_of("_ZN5torch8autograd25get_current_graph_task_idEv");
    if (!import || tasks.empty()) return;
    if (const auto rest = import->name.substr(execute.size()); !rest.empty() && rest != "b") return;
    graph_task = reinterpret_cast<int (*)()>(tasks.front());
    redirect_import(*module, execute, execute_backward, real_execute);
}

}  // namespace

void watch_pytorch(const PoolListener& listener) {
    static constinit std::atomic<bool> is_done;
    static constinit std::atomic<std::uint64_t> loads_without;
    const auto loads = is_done ? 0 : load_counts().loads;
    if (is_done || loads == loads_without) return;
    const auto module = module_named("libc10_cuda.so");
    if (!module) return loads_without.store(loads);
    auto* const variable = static_cast<void****>(module->symbol("_ZN3c104cuda20CUDACachingAllocator9allocatorE"));
    // It is null until the library's constructors have run.
    if (!variable || !*variable || is_done.exchange(true)) return;
    pytorch_listener = listener;
    watch_allocator(*module, **variable);
    watch_backward_passes();
}

bool is_pytorch_watched() { return pytorch_listener.allocated != nullptr; }

const void* pytorch_stream(int device) {
    const auto found = definitions_of("aoti_torch_get_current_cuda_stream");
    void* stream = nullptr;
    if (found.empty() || reinterpret_cast<std::int32_t (*)(std::int32_t, void**)>(found.front())(device, &stream) != 0)
        return nullptr;
    return stream;
}

}  // namespace launchcheck
