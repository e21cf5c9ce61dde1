#include "rules/suspects.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// What comes before the mark, which is then cut off with it.
std::optional<std::string_view> take_until(std::string_view& rest, std::string_view mark) {
    const auto at = rest.find(mark);
    if (at == std::string_view::npos) return std::nullopt;
    const auto before = rest.substr(0, at);
    rest.remove_prefix(at + mark.size());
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
        return word.is_whole() && (type_of(word).ends_with('*') || pointers_.contains(word.index));
    }

    // A program's own variables may lie as low as a count such as 0x400000, so there only a type can tell.
    bool may_be_pointer(const Word& word) const {
        constexpr auto numbers = std::to_array<std::string_view>({"double", "int2", "float2"});
        return is_pointer(word) || (word.value > UINT32_MAX && std::ranges::count(numbers, type_of(word)) == 0);
    }

    // As an optional argument is, but so is one that a loop gets wrong each time.
    bool is_always_null(const Word& word) const { return nulls_.at(word.index) > 1 && !pointers_.contains(word.index); }

private:
    using State = std::tuple<std::uint32_t, std::uint32_t, Pointee::Kind, bool, std::uint64_t>;

    static State state_of(const Word& word, const Pointee& pointee) {
        return {word.index, word.offset, pointee.kind, is_null(word),
                pointee.kind == Pointee::Kind::allocation ? word.value % 16 : 0};
    }

    std::vector<std::string> types_;
    std::set<std::uint32_t> pointers_;
    std::map<std::uint32_t, std::size_t> nulls_;
    std::set<State> harmless_;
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
    if (is_null(word) && habits.is_always_null(word))
        return {.weight = 45,
                .text = to_text(word) + " is a null pointer, in each of its launches",
                .word = word,
                .is_habit = true};
    if (is_null(word))
        return {70, word.value == 0 ? to_text(word) + " is a null pointer" : named + " is next to null", word,
                "See that the pointer is set before the launch, and that its allocation succeeded."};
    // A __device__ variable or another process's memory lies in none either.
    return {55, named + " lies in no allocation that was seen", word};
}

std::uint64_t alignment_of(std::string_view pointer_type) {
    constexpr auto known = std::to_array<std::pair<std::string_view, int>>({{"short", 2},
                                                                            {"unsigned short", 2},
                                                                            {"__half", 2},
                                                                            {"int", 4},
                                                                            {"unsigned int", 4},
                                                                            {"float", 4},
                                                                            {"__half2", 4},
                                                                            {"long", 8},
                                                                            {"unsigned long", 8},
                                                                            {"long long", 8},
                                                                            {"unsigned long long", 8},
                                                                            {"double", 8},
                                                                            {"float2", 8},
                                                                            {"int2", 8},
                                                                            {"float4", 16},
                                                                            {"int4", 16},
                                                                            {"uint4", 16},
                                                                            {"double2", 16}});
    auto name = pointer_type.substr(0, pointer_type.size() - 1);
    if (constexpr std::string_view suffix = " const"; name.ends_with(suffix)) name.remove_suffix(suffix.size());
    const auto* found = std::ranges::find(known, name, &std::pair<std::string_view, int>::first);
    return found == known.end() ? 1 : found->second;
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
    if (file == launch.source)
        return {launch.traits.asserts ? 90 : 40, "the assert that failed is in this kernel's file"};
    const auto name = file.substr(file.rfind('/') + 1);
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

}  // namespace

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

// An H100 reports that as an illegal address.
bool may_overflow_stack(const PastLaunch& launch, CudaError error) {
    return launch.flow.recurses && (error.code == error::illegal_address || error.code == error::stack_error ||
                                    error.code == error::invalid_address_space || error.code == error::invalid_pc);
}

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

// Where the evidence is as heavy, an odd argument is likelier than a habitual one. Then comes the kernel that was
// launched last: a fault surfaces soon, while launches that have long finished may not be known to have.
std::vector<Candidate> ranked_candidates(const FaultFacts& facts, std::vector<std::vector<Evidence>> evidence) {
    std::vector<Candidate> candidates;
    std::map<std::pair<std::string_view, std::string_view>, std::size_t> index_of;
    for (std::size_t i = 0; i < evidence.size(); ++i) {
        const auto& launch = facts.unfinished[i];
        Candidate next{&launch, std::move(evidence[i]), 1, static_cast<std::ptrdiff_t>(i), 1};
        const auto [entry, is_new] = index_of.try_emplace(
            {launch.kernel, launch.is_marked ? std::string_view{launch.stream} : ""}, candidates.size());
        if (is_new) {
            candidates.push_back(std::move(next));
            continue;
        }
        auto& known = candidates[entry->second];
        next.launches = ++known.launches;
        known.last = next.last;
        if (next.weight() == known.weight()) ++known.alike;
        if (next.weight() == known.weight() && launch.trace != known.likeliest->trace) known.has_other_sites = true;
        if (next.weight() > known.weight()) known = std::move(next);
    }
    std::ranges::stable_sort(candidates, {}, [](const Candidate& each) {
        return std::tuple{-each.weight(), each.weight() > 0 && each.evidence.front().word ? each.alike : 0, -each.last};
    });
    return candidates;
}

Suspect suspect_of(const Candidate& candidate, const Locate& locate) {
    constexpr std::size_t most_evidence = 3;
    const auto& launch = *candidate.likeliest;
    Suspect suspect{launch.kernel,
                    launch.launch,
                    candidate.launches,
                    launch.stream,
                    launch.arguments.listing(),
                    {},
                    locate(launch.trace, launch.kernel),
                    launch.trace_is_exact && !candidate.has_other_sites};
    for (std::size_t i = 0; i < std::min(most_evidence, candidate.evidence.size()); ++i)
        suspect.evidence.push_back(sentence(candidate.evidence[i].text));
    return suspect;
}

void point_at(Finding& finding, const Suspect& suspect) {
    finding.kernel = suspect.kernel;
    finding.launch = suspect.launch;
    finding.site = suspect.site;
    if (!suspect.site_is_exact)
        finding.notes.emplace_back(
            "The location is where this kernel was first launched. The guilty launch may be on another line.");
}

std::string suspects_note(const FaultFacts& facts, std::size_t count) {
    if (count == 0)
        return "Every launch that was seen had finished, so it may be a copy's own kernel, or a launch that was not "
               "seen.";
    if (std::ranges::all_of(facts.unfinished, &PastLaunch::is_marked)) {
        return count == 1 ? "Markers show that this launch was running:"
                          : "Markers show where each stream stood. The likeliest is first:";
    }
    return format("{} not known to have finished{}",
                  facts.unfinished.size() == 1 ? "One launch was" : format("{} launches were", facts.unfinished.size()),
                  count == 1 ? ":" : ". The likeliest is first:");
}

}  // namespace launchcheck
