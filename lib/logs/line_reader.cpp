#include "logs/line_reader.h"

#include <numeric>
#include <utility>

#include "logs/exceptions.h"
#include "logs/mentions.h"
#include "logs/messages.h"

namespace launchcheck {
namespace {

std::vector<Recogniser> all_recognisers() {
    auto all = error_recognisers();
    std::ranges::move(message_recognisers(), std::back_inserter(all));
    all.push_back(exception_recogniser());
    return all;
}

std::vector<std::string> patterns_of(const std::vector<Recogniser>& recognisers) {
    std::vector<std::string> patterns(recognisers.size());
    std::ranges::transform(recognisers, patterns.begin(), &Recogniser::pattern);
    return patterns;
}

}  // namespace

LineReader::LineReader(Mode mode) : recognisers_{all_recognisers()}, search_{patterns_of(recognisers_)} {
    if (mode == Mode::searching) return;
    all_ = {std::vector<std::size_t>(recognisers_.size()), true};
    std::iota(all_->patterns.begin(), all_->patterns.end(), 0);
}

LineContents* LineReader::read(std::string_view as_written) {
    current_ = 1 - current_;
    lines_[current_].assign(as_written);
    const auto& candidates = all_ ? *all_ : search_.next_line(line().text());
    const bool may_be_wrapped = std::exchange(may_go_on_, true) && candidates.may_be_wrapped;
    if (candidates.patterns.empty()) return nullptr;
    contents_.errors.clear();
    contents_.message.reset();
    contents_.launch.reset();
    contents_.findings.clear();
    for (const auto index : candidates.patterns) recognisers_[index].read(line(), contents_);
    contents_.wrapped_error =
        may_be_wrapped && contents_.errors.empty() ? error_across(line_before().text(), line().text()) : nullptr;
    may_go_on_ = contents_.errors.empty() && !contents_.wrapped_error;
    return &contents_;
}

}  // namespace launchcheck
