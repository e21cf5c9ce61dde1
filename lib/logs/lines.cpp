#include "logs/lines.h"

#include <cstring>

#include "model/text.h"

namespace launchcheck {
namespace {

// The next bytes of a log, without NUL bytes. False at its end.
bool read_block(std::istream& log, std::string& block) {
    constexpr std::streamsize block_size = 65536;
    block.resize(block_size);
    block.resize(log.rdbuf()->sgetn(block.data(), block_size));
    if (block.empty()) return false;
    if (block.find('\0') != std::string::npos) std::erase(block, '\0');
    return true;
}

}  // namespace

void for_each_line(std::istream& log, const std::function<void(std::string_view, std::uint64_t)>& use) {
    constexpr std::size_t longest = 16384;  // Bounds the memory for a log with no line ends.
    constexpr std::size_t overlap = 1024;   // Longer than any message, so one part holds all of it.
    std::string line;
    std::uint64_t number = 1;
    bool in_colour_code = false;
    for (std::string block; read_block(log, block);) {
        for (const char* next = block.c_str(); *next != '\0';) {
            const char each = *next++;
            if (each == '\n' || each == '\r') {
                if (!line.empty()) use(line, number);
                line.clear();
                number += each == '\n' ? 1 : 0;
                in_colour_code = false;
            } else if (in_colour_code || each == '\033') {
                in_colour_code = each < 'A' || each == '[';  // A code ends with a letter.
            } else if (each == '\xa0' && line.ends_with('\xc2')) {
                line.back() = ' ';
            } else {
                const auto plain = std::strcspn(next, "\n\r\033\xa0");
                line.append(next - 1, plain + 1);
                next += plain;
                for (; line.size() >= longest; line.erase(0, longest - overlap)) use({line.data(), longest}, number);
            }
        }
    }
    if (!line.empty()) use(line, number);
}

LineWords words_of(std::string_view line) {
    LineWords words;
    words.reserve(line.size() / 2 + 1);
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (!is_in_word(line[at])) continue;
        words.push_back(first_word(line.substr(at)));
        at += words.back().size();
    }
    return words;
}

void LogLine::assign(std::string_view as_written) {
    text_ = as_written;
    lower_.clear();
    drop_colours(text_);
    for (auto at = text_.find('\\'); at != std::string::npos; at = text_.find('\\', at + 1)) {
        if (text_[at + 1] == 'n' || text_[at + 1] == 't') text_.replace(at, 2, 1, ' ');
    }
}

std::string_view LogLine::lower() const {
    if (!lower_.empty()) return lower_;
    lower_ = text_;
    make_lower_case(lower_);
    return lower_;
}

}  // namespace launchcheck
