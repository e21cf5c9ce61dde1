#include "binary/archive.h"

#include <ar.h>

#include <algorithm>

#include "model/number.h"

namespace launchcheck {
namespace {

constexpr std::string_view thin_magic = "!<thin>\n";

}  // namespace

bool starts_archive(Bytes bytes) { return bytes.view().starts_with(ARMAG) || bytes.view().starts_with(thin_magic); }

std::vector<Bytes> archive_members(Bytes archive) {
    if (archive.view().starts_with(thin_magic)) throw InputError{"a thin archive holds only the names of its objects"};
    std::vector<Bytes> members;
    for (std::uint64_t at = SARMAG; at < archive.size(); at += sizeof(ar_hdr) + round_up(members.back().size(), 2)) {
        const auto header = archive.read<ar_hdr>(at);
        const std::string_view digits{header.ar_size, sizeof header.ar_size};
        const auto size = whole_number<std::uint64_t>(digits.substr(0, digits.find(' ')));
        if (!size || std::string_view{header.ar_fmag, sizeof header.ar_fmag} != ARFMAG) {
            throw InputError{text("damaged: the static library has no valid header at offset {}", at)};
        }
        members.push_back(archive.slice(at + sizeof header, *size));
    }
    return members;
}

}  // namespace launchcheck
