#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace launchcheck {

// Something that the user gave us cannot be used. The message is one line, and names the cause.
class InputError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// Runs `work`, and puts the file's name before the message of an InputError that it throws.
template <class Work>
auto naming_file(const std::string& name, const Work& work) {
    try {
        return work();
    } catch (const InputError& error) {
        throw InputError{name + ": " + error.what()};
    }
}

// All of a file or a pipe; "-" is stdin. Throws InputError with the system's reason, or if it is over `largest` bytes.
std::string read_whole_file(const std::string& path, std::uint64_t largest);

// These throw an InputError that says what to do, if a file's first bytes show such an encoding.
void refuse_compressed(std::string_view content);
void refuse_compressed_or_utf16(std::string_view content);

}  // namespace launchcheck
