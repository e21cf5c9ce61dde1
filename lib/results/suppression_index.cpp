#include "results/suppression_index.h"

#include <algorithm>
#include <set>
#include <utility>

namespace launchcheck {
namespace {

constexpr std::string_view word_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

template <class Use>
void for_each_word(std::string_view text, Use use) {
    for (auto begin = text.find_first_of(word_letters); begin != std::string_view::npos;) {
        const auto end = std::min(text.find_first_not_of(word_letters, begin), text.size());
        use(text.substr(begin, end - begin), text.substr(0, begin), text.substr(end));
        begin = text.find_first_of(word_letters, end);
    }
}

std::vector<std::string_view> whole_words_in(std::string_view pattern) {
    std::vector<std::string_view> words;
    for_each_word(pattern, [&](std::string_view word, std::string_view before, std::string_view after) {
        const bool may_be_longer = before.ends_with('*') || before.ends_with('?') || before.ends_with("**/") ||
                                   after.starts_with('*') || after.starts_with('?');
        if (!may_be_longer) words.push_back(word);
    });
    return words;
}

// For each entry.
std::vector<std::string_view> rarest_words(const std::vector<Suppression>& entries, std::string Suppression::*pattern) {
    std::unordered_map<std::string_view, std::size_t> uses;
    for (const auto& entry : entries) {
        for (const auto word : whole_words_in(entry.*pattern)) ++uses[word];
    }
    std::vector<std::string_view> rarest;
    rarest.reserve(entries.size());
    for (const auto& entry : entries) {
        const auto words = whole_words_in(entry.*pattern);
        rarest.push_back(words.empty() ? "" : std::ranges::min(words, {}, [&](auto word) { return uses[word]; }));
    }
    return rarest;
}

std::set<std::string_view> words_to_look_up(std::span<const std::string> texts) {
    std::set<std::string_view> words{""};
    for (const auto& each : texts)
        for_each_word(each, [&](std::string_view word, std::string_view, std::string_view) { words.insert(word); });
    return words;
}

}  // namespace

SuppressionIndex::SuppressionIndex(std::vector<Suppression> entries) : entries_{std::move(entries)} {
    const auto of_kernels = rarest_words(entries_, &Suppression::kernel);
    const auto of_paths = rarest_words(entries_, &Suppression::path);
    for (std::size_t i = 0; i < entries_.size(); ++i) filed_[of_kernels[i]][of_paths[i]].push_back(i);
}

std::vector<std::size_t> SuppressionIndex::candidates(std::span<const std::string> names,
                                                      std::span<const std::string> paths) const {
    std::vector<std::size_t> found;
    const auto path_words = words_to_look_up(paths);
    for (const auto kernel_word : words_to_look_up(names)) {
        const auto by_path = filed_.find(kernel_word);
        if (by_path == filed_.end()) continue;
        for (const auto path_word : path_words) {
            if (const auto filed = by_path->second.find(path_word); filed != by_path->second.end())
                found.insert(found.end(), filed->second.begin(), filed->second.end());
        }
    }
    std::ranges::sort(found);
    return found;
}

}  // namespace launchcheck
