#include "model/symbol.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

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

std::string elided_below(std::string_view name, const std::vector<int>& depth, int deepest) {
    std::string result;
    for (std::size_t i = 0; i < name.size(); ++i) {
        if (depth[i] <= deepest) {
            result += name[i];
        } else if (depth[i - 1] <= deepest) {
            result += "...";
        }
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
    if (demangled_name.size() <= width) return std::string{demangled_name};
    const auto name = without_clutter(demangled_name);
    const auto depth = depths(name, "<", ">");
    auto result = name;
    for (int deepest = name.empty() ? 0 : std::ranges::max(depth); deepest > 0 && result.size() > width;) {
        result = elided_below(name, depth, --deepest);
    }
    return result.size() <= width ? result : elided_below(result, depths(result, "(", ")"), 0);
}

}  // namespace launchcheck
