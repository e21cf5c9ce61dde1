#include "wheel.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <functional>
#include <memory>

#include "process/output.h"

namespace launchcheck {
namespace {

constexpr std::uint64_t largest_member = std::uint64_t{16} << 30;
constexpr std::uint32_t in_zip64 = 0xffffffff;  // The real number stands elsewhere.

// The offsets here are those of PKWARE's APPNOTE.TXT.
Bytes directory_of(Bytes wheel) {
    constexpr std::uint64_t locator_bytes = 20;
    const auto end = wheel.view().rfind("PK\5\6");
    if (end == std::string_view::npos) throw InputError{"damaged or cut short: the archive has no directory"};
    if (end < locator_bytes || !wheel.from(end - locator_bytes).view().starts_with("PK\6\7"))
        return wheel.slice(wheel.read<std::uint32_t>(end + 16), wheel.read<std::uint32_t>(end + 12));
    const auto long_end = wheel.from(wheel.read<std::uint64_t>(end - locator_bytes + 8));
    return wheel.slice(long_end.read<std::uint64_t>(48), long_end.read<std::uint64_t>(40));
}

// The size, the stored size and the offset of the local header.
std::array<std::uint64_t, 3> numbers_of(Bytes entry, Bytes extra) {
    while (extra.size() >= 4 && extra.read<std::uint16_t>(0) != 1) extra = extra.from(4 + extra.read<std::uint16_t>(2));
    std::array<std::uint64_t, 3> numbers{entry.read<std::uint32_t>(24), entry.read<std::uint32_t>(20),
                                         entry.read<std::uint32_t>(42)};
    std::uint64_t next = 0;
    for (auto& each : numbers) each = each == in_zip64 ? extra.read<std::uint64_t>(4 + 8 * next++) : each;
    return numbers;
}

// Its first `count` bytes, a piece at a time.
void for_each_piece(const WheelMember& member, std::uint64_t count, const std::function<void(std::string_view)>& use) {
    if (member.method != Z_DEFLATED) return use(member.stored.slice(0, count).view());
    z_stream stream{};
    inflateInit2(&stream, -MAX_WBITS);
    const std::unique_ptr<z_stream, int (*)(z_stream*)> ending{&stream, inflateEnd};
    std::string piece(std::min<std::uint64_t>(count, 1 << 20), '\0');
    while (stream.total_out < count) {
        const auto rest = member.stored.from(stream.total_in).view().substr(0, 1 << 30);
        const auto room = std::min(piece.size(), count - stream.total_out);
        stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
        stream.avail_in = static_cast<uInt>(rest.size());
        stream.next_out = reinterpret_cast<Bytef*>(piece.data());
        stream.avail_out = static_cast<uInt>(room);
        if (inflate(&stream, Z_NO_FLUSH) != Z_OK && stream.total_out < count)
            throw InputError{"damaged: it does not unpack"};
        use(std::string_view{piece}.substr(0, room - stream.avail_out));
    }
}

}  // namespace

bool starts_wheel(Bytes bytes) { return bytes.view().starts_with("PK\3\4"); }

std::vector<WheelMember> wheel_members(Bytes wheel) {
    constexpr std::uint64_t entry_bytes = 46;
    constexpr std::uint64_t local_bytes = 30;
    std::vector<WheelMember> members;
    std::uint64_t all_stored = 0;
    for (auto entry = directory_of(wheel); entry.size() > 0;) {
        if (!entry.view().starts_with("PK\1\2")) throw InputError{"damaged: its directory has a bad entry"};
        const auto name = entry.slice(entry_bytes, entry.read<std::uint16_t>(28));
        const auto extra = entry.slice(entry_bytes + name.size(), entry.read<std::uint16_t>(30));
        const auto method = entry.read<std::uint16_t>(10);
        const auto [size, stored, offset] = numbers_of(entry, extra);
        const auto local = wheel.from(offset);
        const auto start = local_bytes + local.read<std::uint16_t>(26) + local.read<std::uint16_t>(28);
        members.push_back(
            {std::string{name.view()}, local.slice(start, stored), method, size, entry.read<std::uint32_t>(16)});
        if ((all_stored += stored) > wheel.size()) throw InputError{"damaged: its members overlap"};
        entry = entry.from(entry_bytes + name.size() + extra.size() + entry.read<std::uint16_t>(32));
    }
    return members;
}

std::string start_of(const WheelMember& member) {
    std::string start;
    for_each_piece(member, std::min<std::uint64_t>(member.size, 64), [&](std::string_view piece) { start += piece; });
    return start;
}

void unpack_to(int file, const WheelMember& member) {
    if (member.size > largest_member)
        throw InputError{format("it claims {} bytes, over our limit of 16 GiB", member.size)};
    uLong checksum = 0;
    for_each_piece(member, member.size, [&](std::string_view piece) {
        checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
        if (!write_all(file, piece)) throw InputError{format("cannot unpack it: {}", std::strerror(errno))};
    });
    if (checksum != member.checksum) throw InputError{"damaged: its checksum is wrong"};
}

}  // namespace launchcheck
