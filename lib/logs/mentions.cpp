#include "logs/mentions.h"

#include <cctype>

#include "errors/advice.h"
#include "model/input.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// cuLaunchKernel, cudaMalloc.
bool is_cuda_function(std::string_view word) {
    const std::size_t prefix = word.starts_with("cuda") ? 4 : 2;
    return word.starts_with("cu") && word.size() > prefix + 3 &&
           std::isupper(static_cast<unsigned char>(word[prefix])) != 0 &&
           std::islower(static_cast<unsigned char>(word[prefix + 1])) != 0;
}

// Words that make a text CUDA's own. "invalid argument" and "out of memory" could be anyone's.
bool sounds_like_cuda(std::string_view lower) {
    return contains_any(lower, {"cuda", "launch", "kernel image", "device function", "device-side", "device ordinal",
                                "ptx", "illegal memory access", "illegal instruction was", "configuration argument",
                                "resource handle", "captur", "nvlink", "peer access"});
}

// A folder or a package, as opposed to a place in a source file, such as cuda_driver.cc:1032.
bool is_file_name(std::string_view token) {
    token = token.substr(0, token.find_last_not_of(".,:;'\")") + 1);
    const auto place = token.rfind(':');
    if (place != std::string_view::npos && token.find_first_of("0123456789", place) == place + 1) return false;
    const auto extension = token.substr(std::min(token.rfind('.'), token.size()));
    return token.starts_with('/') || std::ranges::count(token, '/') > 1 ||
           is_one_of(extension, {".whl", ".deb", ".rpm", ".conda", ".gz", ".zip", ".txt", ".json", ".h", ".so", ".py"});
}

bool names_cuda_function(std::string_view line) { return has_word(line, "cu", is_cuda_function); }

bool speaks_of_cuda(std::string_view line, std::string_view lower) {
    for (auto at = lower.find("cuda"); at != std::string_view::npos; at = lower.find("cuda", at + 1)) {
        const auto start = lower.rfind(' ', at) + 1;
        at = std::min(lower.find(' ', at), lower.size());
        if (!is_file_name(lower.substr(start, at - start))) return true;
    }
    return contains_any(lower, {".cu:", ".cu(", ".cuh:", "gpu api call", "gpuassert", "curesult"}) ||
           names_cuda_function(line);
}

bool speaks_of_cuda(const LogLine& line) { return speaks_of_cuda(line.text(), line.lower()); }

struct Text {
    std::string lower;
    std::string letters;
    const ErrorCode* error;
    bool is_cudas_own;
};

// Longest first, since one text may hold another.
const std::vector<Text>& cuda_texts() {
    static const auto texts = [] {
        std::vector<Text> all;
        for (const auto& error : error_codes()) {
            const auto lower = lower_case(error.cuda_text);
            if (error.code != 0 && !lower.empty())
                all.push_back({lower, squashed(lower), &error, sounds_like_cuda(lower)});
        }
        std::ranges::stable_sort(all, std::greater{}, [](const Text& each) { return each.lower.size(); });
        return all;
    }();
    return texts;
}

// Each name from its "error" on, as CUDA.jl prints it.
std::string names_pattern() {
    std::vector<std::string> names;
    for (const auto& error : error_codes()) {
        for (const auto name : {error.driver_name, error.runtime_name}) {
            if (error.code != 0 && !name.empty()) names.emplace_back(name.substr(std::string_view{"cuda"}.size()));
        }
    }
    return joined(names, "|");
}

std::vector<Mention> by_name(const LogLine& line) {
    std::vector<Mention> found;
    if (!contains_any(line.text(), {"ERROR_"}) && !contains_any(line.lower(), {"cuda"})) return found;
    for (const auto word : words_of(line.text())) {
        const auto lower = line.lower().substr(word.data() - line.text().data(), word.size());
        // CUDA.jl drops the driver's prefix.
        const bool is_name = lower.starts_with("cuda_error_") || lower.starts_with("cudaerror") ||
                             (word.starts_with("ERROR_") && speaks_of_cuda(line));
        const auto* error = is_name ? error_named(word) : nullptr;
        if (error && error->code != 0 && std::ranges::find(found, error, &Mention::error) == found.end())
            found.push_back({error});
    }
    return found;
}

std::vector<Mention> by_text(const LogLine& line, const Text& text) {
    if (!contains_any(line.lower(), {text.lower}) || (!text.is_cudas_own && !speaks_of_cuda(line))) return {};
    return {{text.error}};
}

// The index of the first word after "CUDA error", "cuInit returned error" and their like, if one begins at `at`.
std::optional<std::size_t> past_announcement(const LineWords& words, const LineWords& lower, std::size_t at) {
    auto next = at + 1;
    const auto take = [&](std::initializer_list<std::string_view> choices) {
        const bool fits = next < lower.size() && is_one_of(lower[next], choices);
        if (fits) ++next;
        return fits;
    };
    if (lower[at] == "cuda") {
        take({"runtime", "driver", "api"});
        if (!take({"error", "failure"})) return std::nullopt;
    } else if (!is_one_of(lower[at], {"cudaerror", "cudaerror_t", "cuda_error", "curesult"})) {
        if (!is_cuda_function(words[at]) || !take({"returned", "failed", "error"})) return std::nullopt;
    }
    while (take({"with", "error", "code", "status", "number", "is"})) {
    }
    return next;
}

// Some stacks print a name as plain words: "error 701: Launch out of resources".
const ErrorCode* spelled_out(const LineWords& words, std::size_t first) {
    constexpr std::size_t longest = 6;  // In words.
    const ErrorCode* found = nullptr;
    std::string name;
    for (auto i = first; i < std::min(words.size(), first + longest); ++i) {
        name += words[i];
        if (const auto* error = error_named(name); error && i > first) found = error;
    }
    return found;
}

// As in "cudaGetDeviceCount returned 2 devices". `at` is the number's index.
bool is_count(const LineWords& lower, std::size_t at) {
    return lower[at - 1] == "returned" && at + 1 < lower.size() && lower[at + 1].begin() == lower[at].end() + 1 &&
           *lower[at].end() == ' ' &&
           !is_one_of(lower[at + 1],
                      {"in", "at", "on", "for", "from", "when", "while", "after", "during", "and", "instead"});
}

std::vector<Mention> mentions_of_number(int number) {
    const auto errors = errors_numbered(number);
    std::vector<Mention> mentions;
    mentions.reserve(errors.size());
    for (const auto* error : errors) mentions.push_back({error, error->code != number, errors.size() > 1});
    return mentions;
}

std::vector<Mention> by_announcement(const LogLine& line) {
    if (!speaks_of_cuda(line)) return {};
    const auto words = words_of(line.text());
    const auto lower = words_of(line.lower());
    for (std::size_t at = 0; at < words.size(); ++at) {
        const auto next = past_announcement(words, lower, at);
        if (!next || *next == words.size()) continue;
        auto number = parse_error_number(words[*next]);
        if (const auto* error = spelled_out(words, *next + (number ? 1 : 0))) return {{error}};
        // "CUDA error at file.cu:76 code=209"
        const auto code = std::find(lower.begin() + static_cast<std::ptrdiff_t>(*next), lower.end() - 1, "code");
        if (!number && code != lower.end() - 1) number = parse_error_number(code[1]);
        if (number.value_or(0) == 0 || is_count(lower, *next)) continue;
        // The driver's numbers never changed.
        const bool from_driver = is_cuda_function(words[at]) ? !words[at].starts_with("cuda") : lower[at] == "curesult";
        if (const auto* error = find_error(*number); error && from_driver) return {{error}};
        return mentions_of_number(*number);
    }
    return {};
}

// These name no CUDA, and other APIs use the same words. So only the codes of a kernel's failure count after them.
constexpr std::string_view leads_without_cuda =
    "error invoking kernel|error launching kernel|failed to initialize the tma descriptor";

// "Error invoking kernel: (700)". HIP has the same numbers.
std::vector<Mention> by_lead(const LogLine& line) {
    if (has_word(line.text(), "hip", [](auto word) { return word.starts_with("hipError"); })) return {};
    for (const auto lead : split(leads_without_cuda, '|')) {
        for (const auto word : words_of(after(line.lower(), {lead}).value_or(""))) {
            const auto number = whole_number<int>(word);
            if (!number) continue;
            const auto* error = find_error(*number);
            if (!error || *number < error::illegal_address || *number > error::cooperative_launch_too_large) break;
            return {{error}};
        }
    }
    return {};
}

}  // namespace

std::vector<Recogniser> error_recognisers() {
    std::vector all{of_errors(names_pattern(), by_name)};
    for (const auto& text : cuda_texts())
        all.push_back(of_errors(text.lower, [&text](const LogLine& line) { return by_text(line, text); }));
    all.push_back(
        of_errors("curesult|cuda error|cuda runtime error|cuda driver error|cuda api error|"
                  "cuda failure|cuda runtime failure|cuda driver failure|cuda api failure",
                  by_announcement));
    all.push_back(of_errors("cu*returned|failed|error", [](const LogLine& line) {
        return names_cuda_function(line.text()) ? by_announcement(line) : std::vector<Mention>{};
    }));
    all.push_back(of_errors(std::string{leads_without_cuda}, by_lead));
    return all;
}

const ErrorCode* error_with_text(std::string_view text) {
    const auto codes = error_codes();
    const auto wanted = squashed(text);
    const auto found = std::ranges::find_if(codes, [&](auto& each) { return squashed(each.cuda_text) == wanted; });
    return found == codes.end() || wanted.empty() ? nullptr : &*found;
}

const ErrorCode* error_across(std::string_view first, std::string_view second) {
    constexpr std::size_t reach = 200;  // More characters than any of CUDA's texts has.
    const auto end = first.substr(first.size() - std::min(first.size(), reach));
    const auto start = squashed(second.substr(0, reach));
    const auto before = squashed(end);
    const auto both = before + start;
    const bool is_about_cuda = speaks_of_cuda(end, lower_case(end));
    for (const auto& text : cuda_texts()) {
        if (!is_about_cuda && !text.is_cudas_own) continue;
        const auto at = both.find(text.letters, before.size() - std::min(before.size(), text.letters.size() - 1));
        if (at < before.size() || (at == before.size() && before.ends_with("cudaerror"))) return text.error;
    }
    return nullptr;
}

ExplainedError explained(const Mention& mention) {
    auto error = explained(*mention.error);
    error.by_old_number = mention.by_old_number;
    error.ambiguous = mention.ambiguous;
    return error;
}

Explained explain_number(int number) {
    Explained result;
    for (const auto& mention : mentions_of_number(number)) result.errors.push_back(explained(mention));
    if (result.errors.empty())
        throw InputError{format("CUDA 13.5 has no error {}, and no earlier numbering had", number)};
    return result;
}

}  // namespace launchcheck
