// PyTorch's exceptions pass through the functions that we put in its way, with another unwinder than ours. So none of
// those functions has a destructor to run.

#include "frameworks/pytorch.h"

#include <atomic>
#include <ranges>
#include <utility>

#include "binary/bytes.h"
#include "binary/elf_file.h"
#include "callsite/python_stack.h"
#include "callsite/tracer.h"
#include "frameworks/pytorch_tensors.h"
#include "model/range_map.h"
#include "model/text.h"
#include "process/modules.h"

namespace launchcheck {

namespace {

// A function that wraps one of a framework's is given no pointer to data of its own, so its state is global.
constinit PoolListener pytorch_listener;
constinit std::atomic<bool> has_allocator;
Returned (*real_allocate)(void* allocator, Register size) = nullptr;
Returned (*real_allocate_pinned)(void* allocator, Register size) = nullptr;
void (*real_report)(Register block, std::int64_t change, Register allocated, Register reserved,
                    Register device) = nullptr;
Returned (*real_execute)(Register, Register, Register, Register, Register, Register, Register, Register) = nullptr;
int (*graph_task)() = nullptr;

// The thread's call of `allocate`, and the block that the allocator has taken for it.
struct Allocating {
    bool is_under_way = false;
    Extent block;
};
constinit thread_local Allocating allocating;

// PyTorch calls this for each block, under the allocator's lock. A block from raw_alloc is known only by its rounded
// size. So is a block that torch.compile restores for a graph's output.
[[gnu::hot]] void report_block(Register block, std::int64_t change, Register allocated, Register reserved,
                               Register device) {
    if (change < 0) {
        pytorch_listener.freed(block);
    } else if (allocating.is_under_way) [[likely]] {
        allocating.block = {block, static_cast<Register>(change)};
    } else {
        pytorch_listener.allocated(block, change, false);
    }
    real_report(block, change, allocated, reserved, device);
}

// With caching turned off no block is reported, and the driver knows the bounds.
void note_request(Register size) {
    const auto block = std::exchange(allocating, {}).block;
    if (size - 1 < block.size) [[likely]]
        pytorch_listener.allocated(block.base, size, true);
}

[[gnu::hot]] Returned allocate_tensor(void* allocator, Register size) {
    allocating = {.is_under_way = true};
    auto pointer = real_allocate(allocator, size);
    note_request(size);
    if (has_bound_tensors) [[unlikely]]
        forget_bound_tensors({pointer.first_word(), size});
    return pointer;
}

// The pinned pool reports no block, but never splits one. So a tensor lasts until its block is handed out again.
Returned allocate_pinned(void* allocator, Register size) {
    auto pointer = real_allocate_pinned(allocator, size);
    if (size != 0 && pointer.first_word() != 0) {
        pytorch_listener.reuses(pointer.first_word(), size);
        pytorch_listener.allocated(pointer.first_word(), size, false);
    }
    return pointer;
}

// Engine::execute has seven arguments, or eight.
Returned execute_backward(Register a, Register b, Register c, Register d, Register e, Register f, Register g,
                          Register h) {
    const bool has_lent = lend_stack([] { return graph_task() >= 0; });
    auto gradients = real_execute(a, b, c, d, e, f, g, h);
    if (has_lent) take_stack_back();
    return gradients;
}

// Whether the function has symbols, and none of them holds `part`. The wheels keep their symbols.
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

// Null unless the allocator has this type.
void** allocate_slot_of(const LoadedModule& module, void** virtual_table, std::string_view wanted_type) {
    constexpr std::size_t allocate_slot = 2;  // After the two destructors.
    if (!module.contains(reinterpret_cast<std::uintptr_t>(virtual_table))) return nullptr;
    const std::string_view type = static_cast<const std::type_info*>(virtual_table[-1])->name();
    auto** const slot = virtual_table + allocate_slot;
    return type.ends_with(wanted_type) && !has_other_name(module, *slot, "8allocateEm") ? slot : nullptr;
}

// Under cudaMallocAsync the driver knows the bounds, and a plugged-in allocator is not ours to know.
void watch_allocator(const LoadedModule& module, void** virtual_table) {
    auto** const slot = allocate_slot_of(module, virtual_table, "6Native22NativeCachingAllocatorE");
    if (!slot) return;
    real_allocate = reinterpret_cast<decltype(real_allocate)>(*slot);
    if (redirect_import(module, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", report_block, real_report))
        has_allocator = module.overwrite(slot, reinterpret_cast<void*>(&allocate_tensor));
}

// PyTorch has that getter from 2.8 on.
void watch_pinned_allocator() {
    constexpr std::int8_t for_cuda = 1;
    const auto getters = definitions_of("_ZN2at16getHostAllocatorEN3c1010DeviceTypeE");
    auto* const allocator =
        getters.empty() ? nullptr : reinterpret_cast<void*** (*)(std::int8_t)>(getters.front())(for_cuda);
    const auto module = allocator ? module_at(*allocator) : std::nullopt;
    auto** const slot = module ? allocate_slot_of(*module, *allocator, "24CUDACachingHostAllocatorE") : nullptr;
    if (!slot) return;
    real_allocate_pinned = reinterpret_cast<decltype(real_allocate_pinned)>(*slot);
    module->overwrite(slot, reinterpret_cast<void*>(&allocate_pinned));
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

bool is_generated(std::string_view path) { return contains_any(path, {"/torchinductor_"}); }

// The lines of the two files are paired from their `def` on, for as long as their text is the same.
OriginalSource paired(const Frame& original, const Frame& copy) {
    const MappedFile original_file{original.file};
    const MappedFile copied_file{copy.file};
    const auto originals = split(original_file.bytes().view(), '\n');
    const auto copies = split(copied_file.bytes().view(), '\n');
    const auto first_def = [](const std::vector<std::string_view>& lines, std::uint32_t from) {
        while (from < lines.size() && !trimmed(lines[from]).starts_with("def ")) ++from;
        return from;
    };
    OriginalSource source{original.file};
    for (auto here = first_def(copies, 0), there = first_def(originals, original.line.value_or(1) - 1);
         here < copies.size() && there < originals.size() && trimmed(copies[here]) == trimmed(originals[there]);)
        source.lines.emplace(++here, ++there);
    return source;
}

// The launching module has a line such as "# Original path: kernels.py:7" for each kernel of the program's.
OriginalSource best_original_in(const std::string& module, const Frame& copy) {
    constexpr std::string_view lead = "# Original path: ";
    const MappedFile file{module};
    OriginalSource best;
    for (const auto line : split(file.bytes().view(), '\n')) {
        if (!line.starts_with(lead)) continue;
        const auto place = line.substr(lead.size());
        const auto colon = place.rfind(':');
        auto each =
            paired({std::string{place.substr(0, colon)}, whole_number<std::uint32_t>(place.substr(colon + 1))}, copy);
        if (each.lines.size() > best.lines.size()) best = std::move(each);
    }
    return best;
}

// How many of the operations in a name such as "index_mul_silu_0" a line seems to have. One that takes an index counts
// for more, since only such an operation can fault.
int fit_of(std::string_view line, std::string_view operations) {
    using Sign = std::pair<std::string_view, std::string_view>;
    constexpr auto signs = std::to_array<Sign>(
        {{"index", "["}, {"add", "+"}, {"sub", "-"}, {"mul", "*"}, {"div", "/"}, {"embedding", "emb"}});
    const auto code = line.substr(0, line.find('#'));
    int fit = 0;
    for (const auto operation : split(operations, '_')) {
        const auto* sign = std::ranges::find(signs, operation, &Sign::first);
        if (operation.size() < 3 || !contains_any(code, {operation, sign == signs.end() ? operation : sign->second}))
            continue;
        fit += contains_any(operation, {"index", "embedding", "gather", "scatter", "nll"}) ? 10 : 1;
    }
    return fit;
}

}  // namespace

std::optional<std::vector<Frame>> fused_lines(std::string_view kernel, const Frame& function) {
    constexpr std::string_view mark = "_fused_";
    const auto at = kernel.starts_with("triton_") ? kernel.find(mark) : std::string_view::npos;
    if (at == std::string_view::npos) return std::nullopt;
    std::multimap<int, Frame, std::greater<>> by_fit;
    try {
        const MappedFile file{function.file};
        const auto lines = split(file.bytes().view(), '\n');
        const auto indent_of = [&](std::size_t index) { return lines[index].find_first_not_of(" \t\r"); };
        auto header = std::size_t{function.line.value_or(1)} - 1;
        while (header < lines.size() && trimmed(lines[header]).starts_with('@')) ++header;
        const bool is_function = header < lines.size() && trimmed(lines[header]).starts_with("def ");
        for (auto i = header + 1; is_function && i < lines.size() && indent_of(i) > indent_of(header); ++i) {
            if (const auto fit = fit_of(lines[i], kernel.substr(at + mark.size())); fit > 0)
                by_fit.emplace(fit, Frame{function.file, static_cast<std::uint32_t>(i + 1), function.function});
        }
    } catch (const InputError&) {  // The file is gone, so the function's first line must do.
    }
    const auto best = by_fit | std::views::values;
    return std::vector<Frame>{best.begin(), best.end()};
}

bool may_grow_again(const Trace* free) {
    if (!free || free->python.empty()) return true;
    try {
        const MappedFile file{free->python.front().file};
        const auto lines = split(file.bytes().view(), '\n');
        const std::size_t index = free->python.front().line.value_or(0) - 1;
        return index >= lines.size() || contains_any(lines[index], {"resize_"});
    } catch (const InputError&) {
        return true;
    }
}

void watch_pytorch(const PoolListener& listener) {
    static constinit std::atomic<bool> is_done;
    static constinit std::atomic<std::uint64_t> loads_without;
    const auto loads = is_done ? 0 : load_counts().loads;
    if (is_done || loads == loads_without) return;
    const auto module = module_named("libc10_cuda.so");
    if (!module) {
        loads_without = loads;
        return;
    }
    auto* const variable = static_cast<void****>(module->symbol("_ZN3c104cuda20CUDACachingAllocator9allocatorE"));
    // The allocator is null until the library's constructors have run.
    if (!variable || !*variable || is_done.exchange(true)) return;
    pytorch_listener = listener;
    watch_allocator(*module, **variable);
    watch_pinned_allocator();
    watch_backward_passes();
}

bool is_pytorchs_pool_watched() { return has_allocator; }

bool is_pytorch_watched() { return pytorch_listener.allocated != nullptr; }

const void* pytorch_stream(int device) {
    static constinit std::atomic<void*> function;
    if (!function && is_pytorch_watched()) {
        const auto found = definitions_of("aoti_torch_get_current_cuda_stream");
        if (!found.empty()) function = found.front();
    }
    void* stream = nullptr;
    auto* const get = reinterpret_cast<std::int32_t (*)(std::int32_t, void**)>(function.load());
    return get && get(device, &stream) == 0 ? stream : nullptr;
}

std::optional<OriginalSource> original_of(const std::string& kernel, const Frame& copy) {
    const auto* python = is_generated(copy.file) && !kernel.starts_with("triton_") ? Python::lasting() : nullptr;
    try {
        for (const auto& frame : python ? python->stack() : std::vector<Frame>{}) {
            if (!is_generated(frame.file)) continue;
            if (auto original = best_original_in(frame.file, copy); !original.lines.empty()) return original;
        }
    } catch (const InputError&) {  // A file is gone, so the copy's lines must do.
    }
    return std::nullopt;
}

}  // namespace launchcheck
