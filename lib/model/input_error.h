#pragma once

#include <stdexcept>

namespace launchcheck {

// Something that the user gave us cannot be used. The message is one line, and names the cause.
class InputError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace launchcheck
