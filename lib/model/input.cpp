#include "model/input.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "model/text.h"

namespace launchcheck {

std::string read_whole_file(const std::string& path, std::uint64_t largest) {
    const auto too_large = [&] { return InputError{format("it is over the limit of {} MiB", largest >> 20)}; };
    const auto* name = path == "-" ? "/dev/stdin" : path.c_str();
    std::error_code unsized;
    if (std::filesystem::is_directory(name, unsized)) throw InputError{"it is a folder"};
    if (const auto size = std::filesystem::file_size(name, unsized); !unsized && size > largest) throw too_large();
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(name, "re"), std::fclose};
    std::string content;
    std::array<char, 16384> buffer;
    while (const auto count = file ? std::fread(buffer.data(), 1, buffer.size(), file.get()) : 0) {
        if (content.append(buffer.data(), count).size() > largest) throw too_large();
    }
    if (!file || std::ferror(file.get()) != 0) throw InputError{std::strerror(errno)};
    return content;
}

void refuse_compressed(std::string_view content) {
    using Packer = std::pair<std::string_view, std::string_view>;
    for (const auto& [magic, name] : {Packer{"\x1f\x8b", "gzip"}, Packer{"\x28\xb5\x2f\xfd", "zstd"},
                                      Packer{"\3757zXZ", "xz"}, Packer{"BZh91AY", "bzip2"}, Packer{"PK\3\4", "zip"}}) {
        if (content.starts_with(magic)) throw InputError{format("it is compressed by {}; unpack it first", name)};
    }
}

void refuse_compressed_or_utf16(std::string_view content) {
    refuse_compressed(content);
    if (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff"))
        throw InputError{"it is UTF-16, as PowerShell writes it; save the file as UTF-8"};
}

}  // namespace launchcheck
