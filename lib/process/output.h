// Writing text out. This also runs inside other people's programs, so it keeps no file open and raises no signal.

#pragma once

#include <unistd.h>

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace launchcheck {

// Owns a file descriptor, or -1.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_{number} {}
    Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() {
        if (number_ >= 0) close(number_);
    }

    int get() const { return number_; }

private:
    int number_;
};

// A write to a pipe with no reader raises SIGPIPE, and one past the limit on file sizes SIGXFSZ. Either would end a
// program that wrote nothing itself. `write` returns 0 or an errno, and so does this.
int without_signals(const std::function<int()>& write);

// False, with errno set, if not all was written.
bool write_all(int file, std::string_view content);

// The same, but never into a file that has only taken the number of stderr.
bool write_to_stderr(std::string_view content);

// These throw an InputError that names the file.
void replace_file(const std::string& path, std::string_view content);
void append_to_file(const std::string& path, std::string_view content);

// Whether it is a pipe, a device, a descriptor as in /dev/fd/3, or the very file of stdout or stderr. Others write
// there too, or what was written cannot be taken back.
bool is_stream(const std::string& path);

// Replaces a file, but adds to a stream. Throws an InputError that names the file.
void write_output(const std::string& path, std::string_view content);

// True for a terminal, unless NO_COLOR is set or TERM is "dumb".
bool wants_colour(int file);

// "launchcheck: message", as one line on stderr.
void complain(std::string_view message);

}  // namespace launchcheck
