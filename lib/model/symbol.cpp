#include "model/symbol.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include "model/text.h"

namespace launchcheck {
namespace {

constexpr std::string_view anonymous = "(anonymous namespace)";

// For each character, how many of the given brackets enclose it. A bracket counts as outside its own pair.
std::vector<int> depths(std::string_view name, std::string_view opening, std::string_view closing) {
    std::vector<int> result(name.size());
    int depth = 0;
    for (std::size_t i = 0; i < name.size(); ++i) {
        const auto before = name.substr(0, i);
        const bool operator_name = before.ends_with("operator") || before.ends_with("operator<") ||
                                   before.ends_with("operator>") || (name[i] == '>' && before.ends_with('-'));
        if (!operator_name && depth > 0 && closing.find(name[i]) != std::string_view::npos) --depth;
        result[i] = depth;
        if (!operator_name && opening.find(name[i]) != std::string_view::npos) ++depth;
    }
    return result;
}

// Numba gives every kernel an ABI tag of a hundred characters.
std::string without_clutter(std::string_view name) {
    std::string result{name};
    for (auto at = result.find("[abi:"); at != std::string::npos; at = result.find("[abi:", at)) {
        result.erase(at, std::min(result.find(']', at), result.size()) - at + 1);
    }
    for (auto at = result.find(anonymous); at != std::string::npos; at = result.find(anonymous, at)) {
        result.erase(at, anonymous.size() + std::string_view{"::"}.size());
    }
    return result;
}

// Only a template's name has one.
std::string_view without_return_type(std::string_view name) {
    const auto depth = depths(name, "<({", ">)}");
    std::size_t start = 0;
    for (std::size_t i = 0; i + 1 < name.size() && !name.substr(i).starts_with("operator"); ++i) {
        if (depth[i] > 0) continue;
        if (name[i] == '(') break;
        if (name[i] == ' ' && name[i + 1] != '(') start = i + 1;
    }
    return name.substr(start);
}

// What is kept of the scope before a "::". A namespace tells little, and so does a lambda around another. A function or
// a class template says whose lambda or member follows.
std::string_view telling_part(std::string_view scope) {
    if (scope.starts_with('{')) return "";
    if (!scope.ends_with(')')) return scope.ends_with('>') ? scope : "";
    const auto depth = depths(scope, "(", ")");
    auto opening = scope.size() - 1;
    while (opening > 0 && depth[--opening] > 0) continue;
    return scope.substr(0, opening);
}

// The kernel's own scopes stay.
std::string without_inner_scopes(std::string_view whole) {
    const auto name = replaced(replaced(replaced(whole, "::operator()", "::{call}"), ") const::", ")::"), " >", ">");
    const auto depth = depths(name, "<({", ">)}");
    std::string result;
    std::vector<std::size_t> starts{0};  // Of the word that is being written at each depth.
    for (std::size_t i = 0; i < name.size(); ++i) {
        starts.resize(depth[i] + 1, result.size());
        if (depth[i] > 0 && name.compare(i, 2, "::") == 0) {
            const auto kept = telling_part(std::string_view{result}.substr(starts.back())).size();
            result.resize(starts.back() + kept);
            result += kept == 0 ? "" : "::";
            starts.back() = result.size();
            ++i;
            continue;
        }
        result += name[i];
        if (name[i] == ' ') starts.back() = result.size();
    }
    return replaced(result, "::{call}", "::operator()");
}

// "Add<float x3>" for "Add<float, float, float>".
std::string with_repeats_counted(std::string_view name) {
    std::string result;
    for (std::size_t end = 0; (end = name.find_first_of("<,>")) != std::string_view::npos;) {
        const auto argument = trimmed(name.substr(0, end));
        const auto again = format(", {}", argument);
        result += name.substr(0, end);
        name.remove_prefix(end);
        int count = 1;
        for (; name.starts_with(again + ',') || name.starts_with(again + '>'); ++count)
            name.remove_prefix(again.size());
        result += format("{}{}", count == 1 ? "" : format(" x{}", count), name.front());
        name.remove_prefix(1);
    }
    return result.append(name);
}

std::string without_parameters(std::string_view name) {
    if (!name.ends_with(')') || name.ends_with("()")) return std::string{name};
    return format("{}(...)", telling_part(name));
}

// "run<Outer<float, ...>>", with as many of the first arguments as fit. Nothing, if not even "run<...>" does.
std::optional<std::string> first_arguments(std::string_view name, std::size_t width) {
    const auto depth = depths(name, "<", ">");
    const auto other_depth = depths(name, "({", ")}");
    std::optional<std::string> result;
    for (std::size_t i = 1; i < std::min(name.size(), width); ++i) {
        const auto kept = name.substr(0, i);
        const bool is_at_word = kept.ends_with('<') || kept.ends_with(", ") || kept.ends_with("::");
        if (is_at_word && depth[i] > 0 && other_depth[i] == 0 && i + 3 + depth[i] <= width)
            result = format("{}...{}", kept, std::string(depth[i], '>'));
    }
    return result;
}

// Generated names differ in their last characters.
std::string without_middle(std::string_view name, std::size_t width) {
    const auto head = first_characters(name, (width - 3) * 2 / 3);
    const auto tail = width - 3 - count_characters(head);
    return format("{}...{}", head, name.substr(first_characters(name, count_characters(name) - tail).size()));
}

}  // namespace

std::string demangled(const std::string& symbol) {
    // Without the prefix, a kernel called "f" would be read as the type float.
    if (!symbol.starts_with("_Z")) return symbol;
    const std::unique_ptr<char, void (*)(void*)> name{abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                      std::free};
    return name ? name.get() : symbol;
}

std::string qualified_name(std::string_view demangled_name) {
    const auto name = without_clutter(demangled_name);
    const auto depth = depths(name, "<", ">");
    std::string result;
    for (std::size_t i = 0; i < name.size(); ++i) {
        if (depth[i] > 0 || name[i] == '<' || name[i] == '>') continue;
        if (name[i] == '(') break;
        if (name[i] != ' ') {
            result += name[i];
        } else if (i + 1 < name.size() && name[i + 1] != '<') {
            result.clear();  // That was the return type.
        }
    }
    return result;
}

std::string base_name(std::string_view demangled_name) {
    const auto name = qualified_name(demangled_name);
    return name.substr(name.rfind(':') + 1);
}

std::vector<std::string> parameter_types(std::string_view demangled_name) {
    if (!demangled_name.ends_with(')') || demangled_name.ends_with("()")) return {};
    const auto depth = depths(demangled_name, "<({", ">)}");
    std::vector<std::string> types;
    for (auto end = demangled_name.size() - 1, at = end; at-- > 0;) {
        if (depth[at] > 1 || (depth[at] == 1 && demangled_name[at] != ',')) continue;
        const auto first = demangled_name.find_first_not_of(' ', at + 1);
        types.emplace(types.begin(), demangled_name.substr(first, end - first));
        if (depth[at] == 0) break;
        end = at;
    }
    return types;
}

std::string shortened(std::string_view demangled_name, std::size_t width) {
    const auto fits = [&](std::string_view each) { return count_characters(each) <= width; };
    if (fits(demangled_name)) return std::string{demangled_name};
    auto name = without_inner_scopes(without_return_type(without_clutter(demangled_name)));
    if (!fits(name)) name = without_parameters(name);
    if (fits(name)) return name;
    if (const auto scope = name.rfind("::", name.find_first_of("<(")); scope != std::string::npos)
        name.erase(0, scope + 2);
    if (name.ends_with(">(...)")) name.erase(name.size() - 5);
    if (!fits(name)) name = with_repeats_counted(name);
    if (fits(name)) return name;
    const auto cut = first_arguments(name, width);
    return cut ? *cut : without_middle(name, width);
}

}  // namespace launchcheck
