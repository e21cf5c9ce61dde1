#include "file_search.h"

#define ZLIB_CONST
#include <fcntl.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <set>
#include <vector>

#include "binary/image.h"
#include "process/output.h"
#include "temporary_folder.h"

namespace launchcheck {
namespace {

// A wheel is a zip archive. The functions that read one throw InputError.
struct WheelMember {
    std::string name;
    Bytes stored;
    std::uint16_t method = 0;  // 0 if it is stored as it is, and 8 if it is deflated.
    std::uint64_t size = 0;
    std::uint32_t checksum = 0;

    bool is_readable() const { return method == 0 || method == 8; }
};

constexpr std::uint64_t largest_member = std::uint64_t{16} << 30;  // Unpacking must not fill the disk.
constexpr std::uint32_t in_zip64 = 0xffffffff;                     // The real number stands elsewhere.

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
    for (auto& each : numbers) {
        if (each == in_zip64) each = extra.read<std::uint64_t>(4 + 8 * next++);
    }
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
        all_stored += stored;
        if (all_stored > wheel.size()) throw InputError{"damaged: its members overlap"};
        entry = entry.from(entry_bytes + name.size() + extra.size() + entry.read<std::uint16_t>(32));
    }
    return members;
}

// Up to 64 of its first bytes.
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

// A file for reading and writing, of which nothing is left however this process ends.
Descriptor nameless_file() {
    const TemporaryFolder folder;
    Descriptor file{open((folder.path() / "file").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)};
    if (file.get() < 0)
        throw InputError{format("cannot make a file in {}: {}", folder.path().string(), std::strerror(errno))};
    return file;
}

bool may_hold_code(std::string_view name, Bytes start) {
    constexpr std::string_view elf_of_64_bits = "\177ELF\2\1";
    return start.view().starts_with(elf_of_64_bits) || starts_archive(start) || starts_fatbin(start) ||
           name.ends_with(".ptx");
}

// Nothing for a file that has no code to hide. `start` is not that of a file that we read.
std::optional<std::string_view> why_unread(std::string_view name, std::string_view start) {
    const auto ends_in = [&](std::string_view endings) {
        return std::ranges::any_of(split(endings, ' '), [&](auto each) { return name.ends_with(each); });
    };
    if (ends_in(".whl .zip .jar .egg .nupkg .conda .deb .rpm .7z .tar .tgz .tar.gz .tar.bz2 .tar.xz .tar.zst"))
        return "it is an archive, so unpack it first";
    const auto version = name.substr(std::min(name.rfind(".so."), name.size()));
    const bool has_version = !version.empty() && version.find_first_not_of("0123456789.", 4) == std::string_view::npos;
    if (!ends_in(".so .a .o .cubin .fatbin") && !has_version) return std::nullopt;
    if (start.empty()) return "it is empty, or a link to nothing";
    if (start.starts_with("version https://git-lfs")) return "it is a pointer of Git LFS, so run git lfs pull first";
    // A linker's script, such as libc.so, only names other files.
    if (start.starts_with("/*") || start.starts_with("INPUT") || start.starts_with("GROUP")) return std::nullopt;
    return "it is no 64-bit ELF file or archive of them";
}

}  // namespace

void FileSearch::visit(const std::string& path, bool is_named) const {
    try {
        if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return visit_folder(path);
        const MappedFile file{path};
        if (path.ends_with(".whl") || (is_named && starts_wheel(file.bytes()))) return visit_wheel(path, file.bytes());
        if (is_named || may_hold_code(path, file.bytes())) return on_file(path, file, is_named);
        if (const auto why = why_unread(path, file.bytes().view())) on_unread(path, *why);
    } catch (const InputError& error) {
        on_error(path, error);
    }
}

void FileSearch::visit_folder(const std::string& folder) const {
    std::set<std::filesystem::path> paths;
    std::error_code error;
    // A link may lead back to a folder that it lies in.
    std::set<std::filesystem::path> folders{std::filesystem::canonical(folder, error)};
    constexpr auto into_links = std::filesystem::directory_options::follow_directory_symlink;
    for (std::filesystem::recursive_directory_iterator each{folder, into_links, error}; !error && each != end(each);
         each.increment(error)) {
        std::error_code ignored;
        if (each->is_regular_file(ignored)) paths.insert(each->path());
        if (each->is_directory(ignored) && !folders.insert(std::filesystem::canonical(*each, ignored)).second)
            each.disable_recursion_pending();
        if (const auto why = each->exists(ignored) ? std::nullopt : why_unread(each->path().string(), ""))
            on_unread(each->path(), *why);
    }
    // A library has links such as libapp.so.1 beside it.
    std::set<std::filesystem::path> seen;
    for (const auto& path : paths) {
        if (std::error_code ignored; seen.insert(std::filesystem::weakly_canonical(path, ignored)).second)
            visit(path, false);
    }
    if (error) throw InputError{"not all of it can be read: " + error.message()};
}

// A library may have gigabytes, so it is unpacked into a file, whose pages need not stay in memory.
void FileSearch::visit_wheel(const std::string& path, Bytes wheel) const {
    for (const auto& member : wheel_members(wheel)) {
        const auto name = format("{}/{}", path, member.name);
        try {
            if (!member.is_readable()) {
                on_unread(name, format("it is packed by method {}, and we read only deflate", member.method));
            } else if (const auto start = start_of(member); may_hold_code(name, Bytes{start})) {
                const auto unpacked = nameless_file();
                unpack_to(unpacked.get(), member);
                on_file(name, MappedFile{format("/proc/self/fd/{}", unpacked.get())}, false);
            } else if (const auto why = why_unread(name, start)) {
                on_unread(name, *why);
            }
        } catch (const InputError& error) {
            on_error(name, error);
        }
    }
}

}  // namespace launchcheck
