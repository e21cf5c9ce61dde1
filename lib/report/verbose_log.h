#pragma once

#include <string_view>

#include "model/text.h"

namespace launchcheck {

// --verbose: lines on stderr that say what launchcheck found, and what it made of it.
class VerboseLog {
public:
    explicit VerboseLog(bool is_on) : is_on_{is_on} {}

    bool is_on() const { return is_on_; }

    template <class... Arguments>
    void operator()(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) const {
        if (is_on_) write(format_arguments(pattern, fmt::make_format_args(arguments...)));
    }

private:
    static void write(std::string_view line);

    bool is_on_;
};

}  // namespace launchcheck
