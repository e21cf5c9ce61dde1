#include "errors/lookup.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "model/number.h"
#include "model/text.h"

namespace launchcheck {
namespace {

std::string stem_of(std::string_view name) {
    auto stem = squashed(name);
    for (const std::string_view prefix : {"cuda", "error"}) {
        if (stem.starts_with(prefix)) stem.erase(0, prefix.size());
    }
    return stem;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        auto diagonal = row[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const auto replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::optional<int> parse_error_number(std::string_view typed) {
    const bool hex = typed.starts_with("0x") || typed.starts_with("0X");
    return hex ? whole_number<int>(typed.substr(2), 16) : whole_number<int>(typed);
}

std::vector<const ErrorCode*> errors_numbered(int number) {
    std::vector<const ErrorCode*> found;
    if (const auto* today = find_error(number)) found.push_back(today);
    for (const auto& error : error_codes()) {
        if (error.old_code == number) found.push_back(&error);
    }
    return found;
}

const ErrorCode* error_named(std::string_view name) {
    static const auto by_stem = [] {
        std::map<std::string, const ErrorCode*> table;
        for (const auto& error : error_codes()) {
            for (const auto each : {error.driver_name, error.runtime_name}) {
                if (!each.empty()) table.emplace(stem_of(each), &error);
            }
        }
        return table;
    }();
    const auto found = by_stem.find(stem_of(name));
    return found == by_stem.end() ? nullptr : found->second;
}

std::optional<std::string_view> nearest_name(std::string_view typed, const std::vector<std::string_view>& candidates) {
    const auto stem = stem_of(typed);
    // Of two names for one code, the one in the style that was typed.
    const auto distance = [&](std::string_view name) {
        return std::pair{edit_distance(stem, stem_of(name)), edit_distance(typed, name)};
    };
    const auto best = std::ranges::min_element(candidates, {}, distance);
    if (best == candidates.end() || distance(*best).first > std::max<std::size_t>(2, stem.size() / 3))
        return std::nullopt;
    return *best;
}

}  // namespace launchcheck
