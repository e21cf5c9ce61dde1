#include "rules/faults.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "model/catalogue.h"
#include "model/symbol.h"
#include "model/text.h"
#include "model/witness.h"

namespace launchcheck {
namespace {

struct FailedAssert {
    Frame location;  // With its function.
    ThreadId thread;
    std::string condition;
};

// What speaks against a launch, once a kernel has faulted or hangs. Weights only rank: the higher, the likelier.
struct Evidence {
    // From this weight on, evidence is about a value that is sure to be a pointer, or nearly so.
    static constexpr int strong = 60;
    static constexpr int notable = 50;  // From this weight on, it may set a suspect apart.
    static constexpr int guess = 10;
    static constexpr int proof = 100;

    int weight = 0;
    std::string text;
    std::optional<Arguments::Word> word;  // If it is about an argument.
    std::string fix;
    const Trace* freed_at = nullptr;
    bool is_habit = false;  // The evidence would be strong, but every launch of the kernel has the same value.
};

// A kernel's unfinished launches, or one launch that markers single out.
struct SuspectedKernel {
    const PastLaunch* likeliest = nullptr;
    std::vector<Evidence> evidence;
    std::uint64_t launches = 0;
    std::ptrdiff_t last = 0;               // Its last launch's place among all.
    std::uint64_t alike = 0;               // Launches with evidence as heavy as the likeliest's.
    std::vector<const PastLaunch*> sites;  // Of those, one for each trace.

    int weight() const { return evidence.empty() ? 0 : evidence.front().weight; }
};

// Returns what comes before the separator, and cuts both off `rest`.
std::optional<std::string_view> take_until(std::string_view& rest, std::string_view separator) {
    const auto at = rest.find(separator);
    if (at == std::string_view::npos) return std::nullopt;
    const auto before = rest.substr(0, at);
    rest.remove_prefix(at + separator.size());
    return before;
}

Dim3 index_from(std::string_view numbers) {
    Dim3 index{0, 0, 0};
    const auto parts = split(numbers, ',');
    for (std::size_t i = 0; i < parts.size() && i < axes.size(); ++i)
        index[axes.at(i)] = whole_number<std::uint32_t>(parts[i]).value_or(0);
    return index;
}

using Word = Arguments::Word;

bool is_null(const Word& word) {
    constexpr std::uint64_t first_page = 4096;  // A member's or an element's offset from null.
    return word.value < first_page;
}

// What a kernel's signature and its other launches tell of its arguments.
class Habits {
public:
    explicit Habits(const std::string& kernel) : types_{parameter_types(kernel)} {}

    void learn(const PastLaunch& launch, bool finished) {
        const auto words = launch.arguments.words();
        for (std::size_t i = 0; i < words.size(); ++i) {
            if (launch.pointees[i].kind == Pointee::Kind::allocation) pointers_.insert(words[i].index);
            if (is_null(words[i])) ++nulls_[words[i].index];
            if (finished) harmless_.insert(state_of(words[i], launch.pointees[i]));
        }
    }

    // The kernel has finished with such a value in that place, so it does not always use it.
    bool is_harmless(const Word& word, const Pointee& pointee) const {
        return harmless_.contains(state_of(word, pointee));
    }

    std::string_view type_of(const Word& word) const {
        return word.index < types_.size() ? std::string_view{types_[word.index]} : "";
    }

    bool is_pointer(const Word& word) const {
        if (is_array_of_pointers(type_of(word))) return true;
        return word.is_whole() && (type_of(word).ends_with('*') || pointers_.contains(word.index));
    }

    // A program's own variables may lie as low as a count such as 0x400000, so there only a type can tell.
    bool may_be_pointer(const Word& word) const {
        constexpr auto numbers = std::to_array<std::string_view>({"double", "int2", "float2"});
        return is_pointer(word) || (word.value > UINT32_MAX && std::ranges::count(numbers, type_of(word)) == 0);
    }

    // An optional argument is always null, but so is an argument that a loop gets wrong each time.
    bool is_always_null(const Word& word) const { return nulls_.at(word.index) > 1 && !pointers_.contains(word.index); }

private:
    using ArgumentState = std::tuple<std::uint32_t, std::uint32_t, Pointee::Kind, bool, std::uint64_t>;

    static ArgumentState state_of(const Word& word, const Pointee& pointee) {
        return {word.index, word.offset, pointee.kind, is_null(word),
                pointee.kind == Pointee::Kind::allocation ? word.value % 16 : 0};
    }

    std::vector<std::string> types_;
    std::set<std::uint32_t> pointers_;
    std::map<std::uint32_t, std::size_t> nulls_;
    std::set<ArgumentState> harmless_;
};

// A struct's padding and unused members hold all sorts of leftovers, so its words weigh less.
Evidence against_address(const Word& word, const Pointee& pointee, const Habits& habits) {
    const auto weight = [&](int whole, int in_struct) { return word.is_whole() ? whole : in_struct; };
    const auto named = format("{}, {:#x},", to_text(word), word.value);
    if (pointee.kind != Pointee::Kind::nothing_known && !habits.may_be_pointer(word)) return {};
    switch (pointee.kind) {
        case Pointee::Kind::freed:
            return {weight(90, 50),
                    format("{} points into {} that were freed before the launch", named, counted(pointee.size, "byte")),
                    word, "Free it only after the last launch that uses it.", pointee.freed_at};
        case Pointee::Kind::other_device:
            return {weight(85, 30),
                    format("{} is memory of GPU {}, to which this GPU has no peer access", named, pointee.device), word,
                    "Launch on that GPU, copy the data to this one, or call cudaDeviceEnablePeerAccess."};
        case Pointee::Kind::host_memory:
            // A large struct is built on the stack, and keeps addresses from there.
            return {weight(80, word.is_in_large_struct() ? 0 : 20),
                    format("{} is pageable host memory, which this GPU cannot read", named), word,
                    "Copy the data to the GPU and pass that copy: cudaMalloc and cudaMemcpy, or a tensor's .cuda()."};
        case Pointee::Kind::allocation:
            return {};
        case Pointee::Kind::nothing_known:
            break;
    }
    if (!habits.is_pointer(word)) {
        const bool may_be_pointer = word.is_whole() && habits.type_of(word).empty();
        return {may_be_pointer && word.value == 0 ? Evidence::guess : 0, to_text(word) + " is 0, and may be a pointer",
                word};
    }
    if (is_null(word) && word.is_whole() && habits.is_always_null(word))
        return {.weight = 45,
                .text = to_text(word) + " is a null pointer, in each of its launches",
                .word = word,
                .is_habit = true};
    if (is_null(word))
        return {weight(70, 55), word.value == 0 ? to_text(word) + " is a null pointer" : named + " is next to null",
                word, "See that the pointer is set before the launch, and that its allocation succeeded."};
    // A __device__ variable or another process's memory lies in none either.
    return {55, named + " lies in no allocation that was seen", word};
}

std::uint64_t alignment_of(std::string_view pointer_type) {
    auto name = pointer_type.substr(0, pointer_type.size() - 1);
    if (constexpr std::string_view suffix = " const"; name.ends_with(suffix)) name.remove_suffix(suffix.size());
    std::uint64_t alignment = 2;
    for (const auto* types :
         {"short|unsigned short|__half",  // Each row needs twice as much as the one before.
          "int|unsigned int|float|__half2", "long|unsigned long|long long|unsigned long long|double|float2|int2",
          "float4|int4|uint4|double2"}) {
        if (std::ranges::count(split(types, '|'), name) != 0) return alignment;
        alignment *= 2;
    }
    return 1;
}

Evidence against_alignment(const Word& word, const Pointee& pointee, const Habits& habits) {
    if (pointee.kind != Pointee::Kind::allocation) return {};
    const auto misses = [&](std::uint64_t alignment, int weight, const std::string& why) {
        return Evidence{
            weight, format("{}, {:#x}, is not a multiple of {}{}", to_text(word), word.value, alignment, why), word};
    };
    const auto type = habits.type_of(word);
    if (const auto needed = alignment_of(type); word.value % needed != 0)
        return misses(needed, 90, format(", as a {} must be", type));
    if (word.value % 4 != 0) return misses(4, word.is_whole() ? 40 : 20, "");
    return word.value % 16 != 0 ? misses(16, Evidence::guess, ", as a vector's address must be") : Evidence{};
}

// An assert in a lambda or a device function does not name its kernel, but a kernel is often named as its file is.
Evidence by_assert(const PastLaunch& launch, const std::optional<FailedAssert>& failed) {
    Evidence holds_one{launch.traits.asserts ? 50 : 0, "it holds an assert"};
    if (!failed) return holds_one;
    const auto& [grid, block] = std::tie(launch.launch.grid, launch.launch.block);
    const auto is_within = [](Dim3 index, Dim3 size) {
        return Dim3{index.x + 1, index.y + 1, index.z + 1}.fits_in(size);
    };
    // A block of 1 may stand for the one that the kernel declares.
    if (block != Dim3{} && (!is_within(failed->thread.block, grid) || !is_within(failed->thread.thread, block)))
        return {};
    const auto& [file, function] = std::tie(failed->location.file, failed->location.function);
    if (base_name(function.substr(0, function.find(" [with "))) == base_name(launch.kernel))
        return {Evidence::proof, "the assert that failed is in this kernel"};
    // Inductor gives each kernel a file of its own.
    if (file == launch.source && launch.fused_lines)
        return {Evidence::proof, "the assert that failed is in this kernel"};
    if (file == launch.source)
        return {launch.traits.asserts ? 90 : 40, "the assert that failed is in this kernel's file"};
    const auto name = file_name_of(file);
    if (const auto stem = squashed(name.substr(0, name.find('.')));
        launch.traits.asserts && stem.size() > 3 && contains_any(squashed(launch.symbol), {stem}))
        return {58, format("it holds an assert, and its name fits {}, where one failed", name)};
    return holds_one;
}

Evidence against_code(const PastLaunch& launch, CudaError error) {
    const auto& traits = launch.traits;
    if (error.code == error::launch_failed && traits.traps) return {50, "it holds a trap"};
    const bool by_address = error.code == error::illegal_address || error.code == error::illegal_instruction ||
                            error.code == error::launch_failed;
    if (!by_address || !traits.uses_dynamic_shared || launch.launch.shared != 0) return {};
    return {75, "it uses dynamic shared memory and was given 0 bytes: the size is the third value in <<<>>>"};
}

std::string sentence(std::string clause) {
    clause.front() = static_cast<char>(clause.front() - 'a' + 'A');
    return clause + ".";
}

// From "a.cu:5: void k(int): block: [0,0,0], thread: [2,0,0] Assertion `i < n` failed."
std::optional<FailedAssert> read_failed_assert(std::string_view line) {
    const auto place = take_until(line, ": ");
    const auto function = take_until(line, ": block: [");
    const auto block = take_until(line, "], thread: [");
    const auto thread = take_until(line, "] Assertion `");
    if (!place || !function || !block || !thread) return std::nullopt;
    const auto colon = place->rfind(':');
    const auto number = whole_number<std::uint32_t>(place->substr(colon + 1));
    if (!number) return std::nullopt;
    return FailedAssert{{std::string{place->substr(0, colon)}, number, std::string{*function}},
                        {index_from(*block), index_from(*thread)},
                        std::string{line.substr(0, line.rfind("` failed."))}};
}

// An H100 reports an overflow of the stack as an illegal address.
bool may_overflow_stack(const PastLaunch& launch, CudaError error) {
    return launch.flow.recurses && (error.code == error::illegal_address || error.code == error::stack_error ||
                                    error.code == error::invalid_address_space || error.code == error::invalid_pc);
}

// For each unfinished launch, the weightiest first.
std::vector<std::vector<Evidence>> weigh_evidence(const FaultFacts& facts, CudaError error) {
    std::map<std::string, Habits> by_kernel;
    const auto habits_of = [&](const PastLaunch& launch) -> Habits& {
        return by_kernel.try_emplace(launch.kernel, launch.kernel).first->second;
    };
    for (const auto& launch : facts.finished) habits_of(launch).learn(launch, true);
    for (const auto& launch : facts.unfinished) habits_of(launch).learn(launch, false);

    const auto against = error.code == error::illegal_address      ? against_address
                         : error.code == error::misaligned_address ? against_alignment
                                                                   : nullptr;
    const auto failed = read_failed_assert(facts.assert_printed);
    std::vector<std::vector<Evidence>> result;
    for (const auto& launch : facts.unfinished) {
        const bool asserted = error.code == error::assertion;
        auto& evidence = result.emplace_back(1, asserted ? by_assert(launch, failed) : against_code(launch, error));
        // Most overruns do not reach far enough for a fault, so a pointer that is sure to be bad weighs more.
        if (!asserted && !launch.foreseen.fault.empty())
            evidence.push_back({72, "the dry run found that " + launch.foreseen.fault});
        if (may_overflow_stack(launch, error))
            evidence.push_back({58, "it recurses, so it may have overflowed its stack"});
        const auto& habits = habits_of(launch);
        const auto words = launch.arguments.words();
        for (std::size_t i = 0; against && i < words.size(); ++i) {
            const auto& pointee = launch.pointees[i];
            // Freed memory often stays mapped for a while, so having got away with it proves nothing.
            if (pointee.kind == Pointee::Kind::freed || !habits.is_harmless(words[i], pointee))
                evidence.push_back(against(words[i], pointee, habits));
        }
        // Beside what the dry run found, a guess would only distract.
        const auto negligible = launch.foreseen.fault.empty() ? 0 : Evidence::guess;
        std::erase_if(evidence, [&](const Evidence& each) { return each.weight <= negligible; });
        std::ranges::stable_sort(evidence, std::greater{}, &Evidence::weight);
    }
    return result;
}

// Whether a launch is likelier than an earlier one of its kernel, where the evidence is as heavy.
using IsLikelier = std::function<bool(const PastLaunch& later, const PastLaunch& earlier)>;

void add_launch(SuspectedKernel& known, SuspectedKernel next, const IsLikelier& is_likelier) {
    next.launches = ++known.launches;
    known.last = next.last;
    if (next.weight() < known.weight()) return;
    if (next.weight() == known.weight()) {
        const auto* launch = next.likeliest;
        next.alike = ++known.alike;
        if (std::ranges::count(known.sites, launch->trace, &PastLaunch::trace) == 0) known.sites.push_back(launch);
        if (!is_likelier(*launch, *known.likeliest)) return;
        next.sites = std::move(known.sites);
    }
    known = std::move(next);
}

// Where the evidence is as heavy, an odd argument is likelier than a habitual one. Then comes the kernel that was
// launched last: a fault surfaces soon, while launches that have long finished may not be known to have.
std::vector<SuspectedKernel> ranked_candidates(const FaultFacts& facts, std::vector<std::vector<Evidence>> evidence,
                                               const IsLikelier& is_likelier) {
    std::vector<SuspectedKernel> candidates;
    std::map<std::pair<std::string_view, std::string_view>, std::size_t> index_of;
    for (std::size_t i = 0; i < evidence.size(); ++i) {
        const auto& launch = facts.unfinished[i];
        SuspectedKernel next{&launch, std::move(evidence[i]), 1, static_cast<std::ptrdiff_t>(i), 1, {&launch}};
        const auto [entry, is_new] = index_of.try_emplace(
            {launch.kernel, launch.is_marked ? std::string_view{launch.stream} : ""}, candidates.size());
        if (is_new) {
            candidates.push_back(std::move(next));
        } else {
            add_launch(candidates[entry->second], std::move(next), is_likelier);
        }
    }
    std::ranges::stable_sort(candidates, {}, [](const SuspectedKernel& each) {
        return std::tuple{-each.weight(), each.weight() > 0 && each.evidence.front().word ? each.alike : 0,
                          !each.likeliest->new_input, -each.last};
    });
    return candidates;
}

// Gives the suspect the line of its likeliest launch, and those of the launches that are as likely.
void add_lines(Suspect& suspect, const SuspectedKernel& candidate, const Locate& locate) {
    constexpr std::size_t most_lines = 32;
    const auto& launch = *candidate.likeliest;
    auto& site = suspect.site = locate(launch.trace, launch.kernel);
    const auto add = [&](const std::optional<Frame>& line) {
        auto& lines = suspect.other_lines;
        if (line && lines.size() < most_lines && std::ranges::count(lines, *line) == 0) lines.push_back(*line);
    };
    suspect.site_is_exact = std::ranges::all_of(candidate.sites, &PastLaunch::trace_is_exact);
    for (const auto* other : candidate.sites | std::views::reverse) {
        const auto there = locate(other->trace, other->kernel);
        if (there.location() != site.location() || there.python != site.python) {
            suspect.site_is_exact = false;
            add(there.location() != site.location() ? there.location() : there.python);
        } else if (there.library != site.library) {
            add(there.library);
        }
    }
    if (!launch.fused_lines) return;
    suspect.site_is_exact = false;
    if (launch.fused_lines->empty() || site.stack.empty()) return;
    site.python = site.stack.front() = launch.fused_lines->front();
    for (const auto& line : *launch.fused_lines | std::views::drop(1)) add(line);
}

Suspect suspect_of(const SuspectedKernel& candidate, const Locate& locate) {
    constexpr std::size_t most_evidence = 3;
    const auto& launch = *candidate.likeliest;
    Suspect suspect{launch.kernel, launch.launch, candidate.launches, launch.stream,
                    launch.arguments.listing(parameter_types(launch.kernel))};
    add_lines(suspect, candidate, locate);
    for (const auto& evidence : candidate.evidence | std::views::take(most_evidence)) {
        // The finding's own words say that the assert is in this kernel.
        if (evidence.weight != Evidence::proof) suspect.evidence.push_back(sentence(evidence.text));
    }
    if (launch.new_input && (candidate.sites.size() > 1 || candidate.evidence.empty()))
        suspect.evidence.push_back(sentence(to_text(*launch.new_input) +
                                            " points into an input of the graph that other work had just been given"));
    return suspect;
}

// The candidates for the line are shown beside it, so this only says what else the line may be.
void point_at(Finding& finding, const Suspect& suspect, const PastLaunch& launch) {
    finding.kernel = suspect.kernel;
    finding.launch = suspect.launch;
    finding.site = suspect.site;
    if (launch.fused_lines) {
        finding.notes.emplace_back(
            launch.fused_lines->empty()
                ? "The line is not sure: torch.compile fused this kernel from the function that is shown."
                : "The line is not sure: torch.compile fused this kernel, and its operations fit that line.");
    } else if (!launch.trace_is_exact) {
        finding.notes.emplace_back("The line is not sure: it is where this kernel was first launched.");
    }
}

struct FaultKind {
    int code;
    std::string_view action;
    std::string_view explanation;
};

constexpr auto kinds = std::to_array<FaultKind>({
    {error::illegal_address, "accessed an illegal address",
     "It used a bad pointer, or an index past a buffer or past its shared memory."},
    {error::assertion, "failed an assert",
     "In a framework, a failed assert usually means that an index or a class label is out of range."},
    {error::launch_failed, "trapped or failed",
     "This comes from __trap(), which libraries call where they would throw or abort. Older GPUs also report an access "
     "out of bounds in this way."},
    {error::misaligned_address, "accessed a misaligned address",
     "An address must be a multiple of the size of the access. Look for a pointer that was cast to a wider type, such "
     "as float4, at an odd offset."},
    {error::launch_timeout, "ran until the watchdog ended it",
     "A GPU that drives a display allows a kernel only a few seconds. Split the work into shorter launches, or look "
     "for a loop that never ends."},
    {error::illegal_instruction, "ran an illegal instruction",
     "Either a function pointer is bad, or an instruction was given operands that it refuses. From sm_90 on, an "
     "address far outside shared memory is such an operand."},
});

// What a fatal error means, and what to look for.
std::string fault_explanation(CudaError error) {
    const auto* kind = std::ranges::find(kinds, error.code, &FaultKind::code);
    return std::string{kind == kinds.end() ? error_meaning(error) : kind->explanation};
}

// What the kernel did, as in "a kernel accessed an illegal address".
std::string fault_action(CudaError error) {
    const auto* kind = std::ranges::find(kinds, error.code, &FaultKind::code);
    return kind == kinds.end() ? "was ended by " + error_name(error) : std::string{kind->action};
}

Finding bad_pointer(const SuspectedKernel& candidate, const Suspect& suspect, bool is_certain, const Locate& locate) {
    const auto& evidence = candidate.evidence.front();
    auto finding = finding_of(rule::bad_pointer, evidence.text);
    if (!is_certain || evidence.is_habit) finding.severity = Severity::warning;
    finding.notes.emplace_back(is_certain ? "This kernel faulted."
                                          : "A kernel faulted, and this makes it the likeliest suspect.");
    point_at(finding, suspect, *candidate.likeliest);
    if (!suspect.other_lines.empty())
        finding.notes.emplace_back("The line is not sure: launches from other lines have such a pointer too.");
    if (evidence.freed_at)
        finding.related.push_back({"The memory was freed here.", locate(evidence.freed_at, "").location()});
    if (!evidence.fix.empty()) finding.fix = {evidence.fix};
    return finding;
}

struct Exception {
    std::uint32_t number;
    std::string_view name;
    int error;  // What a program that went on would have been told.
};

constexpr auto exceptions = std::to_array<Exception>({
    {0, "trap", error::launch_failed},
    {4, "illegal instruction", error::illegal_instruction},
    {5, "shared or local address out of range", error::illegal_address},
    {6, "misaligned address", error::misaligned_address},
    {7, "invalid address space", error::invalid_address_space},
    {8, "invalid program counter", error::invalid_pc},
    {9, "hardware stack overflow", error::stack_error},
    {10, "illegal address", error::illegal_address},
    {12, "assert", error::assertion},
    {14, "illegal address", error::illegal_address},
    {17, "cluster address out of range", error::illegal_address},
    {18, "access to a block that is not in the cluster", error::launch_failed},
    {19, "corrupted stack", error::stack_error},
    {23, "misaligned program counter", error::invalid_pc},
    {24, "program counter overflow", error::invalid_pc},
    {26, "illegal instruction encoding", error::illegal_instruction},
    {27, "illegal instruction operand", error::illegal_instruction},
    {29, "invalid constant address", error::illegal_address},
    {30, "illegal address", error::illegal_address},
    {35, "stack overflow", error::stack_error},
});

constexpr const char* lines_advice = "For its source line, build with nvcc -lineinfo.";

Finding dump_finding(const DumpedFault& fault) {
    const auto* known = std::ranges::find(exceptions, fault.exception, &Exception::number);
    const auto name = known == exceptions.end() ? format("exception {}", fault.exception) : std::string{known->name};
    auto finding = finding_of(rule::kernel_fault,
                              format("{} faulted: {}", fault.symbol.empty() ? "a kernel" : "this kernel", name));
    finding.kernel = demangled(fault.symbol);
    finding.launch = fault.launch;
    finding.device = to_text(fault.device);
    finding.witness = {fault.place, fault.block_index, fault.thread_index, name};
    if (known != exceptions.end()) finding.notes.push_back(fault_explanation({known->error}));
    finding.notes.push_back(fault.block_index && fault.thread_index
                                ? format("It was thread {} of block {}, and perhaps others.",
                                         to_text(*fault.thread_index), to_text(*fault.block_index))
                                : "Its warp had exited by then, so the dump has no block and thread.");
    if (fault.place && !fault.place_is_exact)
        finding.notes.emplace_back("The place is where the thread stopped, which may be a little past the fault.");
    if (fault.place && !fault.place->line) finding.notes.emplace_back(lines_advice);
    return finding;
}

Finding dump_finding(const DumpedKernel& kernel) {
    constexpr std::size_t stands_shown = 4;
    const auto& stands = kernel.stands;
    auto finding = finding_of(rule::kernel_hang, "this kernel was running when the core dump was taken");
    finding.severity = Severity::note;
    finding.kernel = demangled(kernel.symbol);
    finding.launch = kernel.launch;
    finding.device = to_text(kernel.device);
    finding.notes.push_back(
        format("The GPU held {} of its {}.", kernel.blocks, counted(kernel.launch.grid.volume(), "block")));
    finding.notes.emplace_back(
        "A warp that waits at a barrier stands at the next instruction, which may be a line later.");
    if (!stands.empty() && !stands.front().place.line) finding.notes.emplace_back(lines_advice);
    for (std::size_t i = 0; i < std::min(stands.size(), stands_shown); ++i)
        finding.related.push_back({format("{} stood here.", counted(stands[i].warps, "warp")), stands[i].place});
    if (stands.size() > stands_shown)
        finding.related.push_back({format("Others stood at {}.", counted(stands.size() - stands_shown, "more place"))});
    return finding;
}

// The likeliest first.
std::vector<Evidence> causes_of_hang(const PastLaunch& past) {
    std::vector<Evidence> causes;
    if (const auto blocks = past.launch.grid.volume();
        past.flow.polls && blocks > past.resident_blocks.value_or(blocks)) {
        causes.push_back(
            {.weight = 80,
             .text = format("it polls global memory, as a wait for other blocks does, and only {} of its {} "
                            "blocks fit on the GPU at once",
                            *past.resident_blocks, blocks),
             .fix = format("The other blocks start only when these end. Launch at most {} blocks, with "
                           "cudaLaunchCooperativeKernel, or split the kernel in two where it waits.",
                           *past.resident_blocks)});
    }
    if (!past.foreseen.hang.empty()) {
        causes.push_back({.weight = 70,
                          .text = "the dry run found that " + past.foreseen.hang,
                          .fix = "Mend what the dry run found."});
    }
    if (past.kernel.starts_with("ncclDevKernel") || past.kernel.starts_with("ncclKernel")) {
        causes.push_back({.weight = 60,
                          .text = "it is a collective of NCCL, which waits until every rank has joined it",
                          .fix = "Look for a rank that is not among these: it has died, stands elsewhere, or makes its "
                                 "collective calls in another order or size."});
    }
    if (past.flow.awaits_bytes) {
        causes.push_back({.weight = 40,
                          .text = "it waits on an mbarrier for the bytes of a bulk copy",
                          .fix = "Check that expect_tx is given just the bytes that the copies deliver, and that each "
                                 "wait has the right phase."});
    }
    return causes;
}

// Beside a kernel that the failed assert names, no other is a suspect.
std::vector<SuspectedKernel> fault_candidates(const FaultFacts& facts, CudaError error) {
    // A line that has launched the kernel often is less likely to be wrong than a rare one.
    std::map<const Trace*, std::int64_t> launches;
    for (const auto* list : {&facts.finished, &facts.unfinished}) {
        for (const auto& launch : *list) ++launches[launch.trace];
    }
    const auto rank = [&](const PastLaunch& each) {
        return std::pair{each.new_input.has_value(), -launches[each.trace]};
    };
    const auto is_likelier = [&](const PastLaunch& later, const PastLaunch& earlier) {
        return rank(later) >= rank(earlier);
    };
    auto candidates = ranked_candidates(facts, weigh_evidence(facts, error), is_likelier);
    if (!candidates.empty() && candidates.front().weight() == Evidence::proof)
        std::erase_if(candidates, [](const SuspectedKernel& each) { return each.weight() != Evidence::proof; });
    return candidates;
}

// "this kernel failed an assert", and how sure that is.
std::string fault_message(const std::vector<Suspect>& suspects, bool is_certain, CudaError error) {
    const auto action = fault_action(error);
    if (suspects.empty()) return "a kernel " + action;
    const auto lines = suspects.front().other_lines.size() + 1;
    const auto where = lines == 1 ? "" : format(", launched from one of {} lines", lines);
    if (is_certain) return format("this kernel {}{}", action, where);
    const auto* how_sure = suspects.front().stands_out ? "most likely" : "perhaps";
    const auto who = suspects.size() == 1 ? "a kernel" : format("one of {} suspects", suspects.size());
    return format("{} {}, {} this one{}", who, action, how_sure, where);
}

// Nothing where no option would tell more.
std::optional<Fix> fault_fix(const FaultFacts& facts, const Finding& fault, const PastLaunch* likeliest,
                             CudaError error) {
    if (likeliest && !likeliest->foreseen.fault.empty() && error.code != error::assertion)
        return Fix{"First mend what the dry run found: that is the likely cause."};
    std::vector<std::string> ways;
    const auto& suspects = fault.suspects;
    const bool has_choice =
        suspects.size() > 1 || (likeliest && !suspects.front().site_is_exact && !likeliest->fused_lines);
    if (has_choice && !std::ranges::all_of(facts.unfinished, &PastLaunch::is_marked))
        ways.emplace_back("--faults mark for the exact launch");
    const bool is_access = error.code == error::illegal_address || error.code == error::misaligned_address ||
                           error.code == error::illegal_instruction || error.code == error::invalid_address_space;
    if (is_access && std::ranges::any_of(facts.unfinished, &PastLaunch::gpu_checks_would_help))
        ways.emplace_back("--gpu-checks for a bad index in your own kernels");
    if (!fault.witness && ways.size() < 2) ways.emplace_back("--faults dump for the kernel's own line");
    auto text = ways.empty() ? "" : format("Run again with {}.", joined(ways, ", or "));
    if (likeliest && may_overflow_stack(*likeliest, error)) {
        text =
            "A thread's stack has 1024 bytes unless the program asks for more, and does not grow. If the recursion "
            "goes deep, call cudaDeviceSetLimit(cudaLimitStackSize, bytes) before the launch. " +
            text;
    }
    return text.empty() ? std::nullopt : std::optional{Fix{text}};
}

}  // namespace

std::vector<Finding> fault_findings(const FaultFacts& facts, CudaError error, const Site& messenger,
                                    const Locate& locate) {
    const auto candidates = fault_candidates(facts, error);
    const auto* first = candidates.empty() ? nullptr : &candidates.front();
    const bool is_certain = candidates.size() == 1 && !facts.some_were_dropped;
    auto fault = finding_of(rule::kernel_fault, "");
    for (const auto& candidate : candidates) fault.suspects.push_back(suspect_of(candidate, locate));
    if (candidates.size() > 1)
        fault.suspects.front().stands_out =
            first->weight() >= Evidence::notable && candidates[1].weight() < first->weight();
    fault.message = fault_message(fault.suspects, is_certain, error);
    if (const auto failed = read_failed_assert(facts.assert_printed)) {
        fault.notes.push_back(format("The assert `{}` failed in {}.", failed->condition, to_text(failed->thread)));
        fault.witness = {Frame{failed->location.file, failed->location.line}, failed->thread.block,
                         failed->thread.thread};
    } else {
        fault.notes.push_back(fault_explanation(error));
    }
    if (first) point_at(fault, fault.suspects.front(), *first->likeliest);
    if (!first)
        fault.notes.emplace_back(
            "Every launch that was seen had finished, so it may be a copy's own kernel, or a launch that was not "
            "seen.");
    if (facts.some_were_dropped)
        fault.notes.emplace_back("So many launches were unfinished that the oldest are no longer on record.");
    fault.related.push_back(
        {facts.messenger.empty()
             ? format("The program never looked at the error, which is {}.", error_name_and_text(error))
             : format("Only the messenger: {} returned {}, as later calls do.", facts.messenger, error_name(error)),
         messenger.location()});
    fault.fix = fault_fix(facts, fault, first ? first->likeliest : nullptr, error);

    std::vector findings{fault};
    const auto* evidence = first && !first->evidence.empty() ? &first->evidence.front() : nullptr;
    if (evidence && evidence->word && (evidence->weight >= Evidence::strong || (evidence->is_habit && is_certain))) {
        if (is_certain && !evidence->is_habit)
            findings.front().fix = {"First mend the bad pointer: that is the likely cause."};
        findings.insert(findings.begin(), bad_pointer(*first, fault.suspects.front(), is_certain, locate));
    }
    for (auto& finding : findings) {
        finding.cuda_error = error_name(error);
        finding.device = facts.device;
    }
    return findings;
}

std::vector<Finding> dump_findings(const CoreDump& dump) {
    std::vector<Finding> findings;
    if (dump.fault) findings.push_back(dump_finding(*dump.fault));
    for (const auto& kernel : dump.running) findings.push_back(dump_finding(kernel));
    return findings;
}

Finding hang_finding(const FaultFacts& facts, std::optional<std::chrono::seconds> timeout, const AgeOf& age_of,
                     const Locate& locate) {
    std::vector<std::vector<Evidence>> evidence(facts.unfinished.size());
    std::ranges::transform(facts.unfinished, evidence.begin(), causes_of_hang);
    // A kernel hangs in its oldest launch.
    const auto candidates = ranked_candidates(facts, std::move(evidence), [](const auto&...) { return false; });
    const auto& likeliest = *candidates.front().likeliest;
    const auto& causes = candidates.front().evidence;
    const bool is_certain = likeliest.is_marked || (candidates.size() == 1 && !facts.some_were_dropped);
    const auto* who = is_certain ? "this kernel" : "a kernel";
    auto finding = finding_of(rule::kernel_hang,
                              timeout ? format("{} is still running, and no work on the GPU has advanced for {}", who,
                                               counted(timeout->count(), "second"))
                                      : format("the program was stopped while it waited for {}", who));
    if (!timeout) finding.severity = Severity::note;
    for (const auto& candidate : candidates) {
        auto& suspect = finding.suspects.emplace_back(suspect_of(candidate, locate));
        suspect.evidence.push_back(
            format("It was launched about {} before.", counted(age_of(*candidate.likeliest).count(), "second")));
    }
    if (is_certain || !causes.empty()) point_at(finding, finding.suspects.front(), likeliest);
    finding.device = facts.device;
    if (timeout) finding.notes.emplace_back("--hang-timeout stops the program here.");
    finding.fix = {(causes.empty() ? "If it is only slow, give it more time." : causes.front().fix) +
                   (timeout
                        ? " With --faults dump, the report also has the lines at which its warps stand."
                        : " Run again with --hang-timeout SECONDS --faults dump for the exact launch and its lines.")};
    return finding;
}

}  // namespace launchcheck
