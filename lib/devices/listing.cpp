#include "devices/listing.h"

#include <algorithm>
#include <cctype>

#include "json/documents.h"
#include "model/input.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// A line of a listing. A label is matched by its letters and digits alone, wherever it stands, so spacing, case,
// quotes, line numbers and comment marks make no difference.
class ListingLine {
public:
    explicit ListingLine(std::string_view text) : text_{text}, letters_{squashed(text)} {
        for (std::size_t i = 0; i < text.size(); ++i) {
            if (std::isalnum(static_cast<unsigned char>(text[i])) != 0) positions_.push_back(i);
        }
    }

    // What follows the first of some labels that the line has. They are in lower case, with `|` between.
    std::optional<std::string_view> after(std::string_view choices) const {
        for (const auto label : split(choices, '|')) {
            if (const auto at = letters_.find(label); at != std::string::npos)
                return text_.substr(positions_[at + label.size() - 1] + 1);
        }
        return std::nullopt;
    }

    // Where the earliest of the labels stands among the line's letters and digits, or npos.
    std::size_t first_of(std::string_view choices) const {
        auto first = std::string::npos;
        for (const auto label : split(choices, '|')) first = std::min(first, letters_.find(label));
        return first;
    }

    std::optional<std::string_view> before(std::string_view label) const {
        const auto at = letters_.find(label);
        return at == std::string::npos ? std::nullopt : std::optional{text_.substr(0, positions_[at])};
    }

private:
    std::string_view text_;
    std::string letters_;
    std::vector<std::size_t> positions_;  // Of each of letters_ in text_.
};

bool is_digit(char each) { return each >= '0' && each <= '9'; }

bool starts_with_thousands(std::string_view text) {
    const auto digits =
        std::find_if_not(text.begin() + (text.empty() ? 0 : 1), text.end(), is_digit) - text.begin() - 1;
    return text.find_first_of(",'. _") == 0 && digits == 3;
}

std::vector<std::uint32_t> read_numbers(std::string_view text, bool with_separators) {
    std::vector<std::uint32_t> numbers;
    while (true) {
        text.remove_prefix(std::ranges::find_if(text, is_digit) - text.begin());
        if (text.empty()) return numbers;
        std::uint64_t value = 0;
        const bool is_grouped = with_separators && std::ranges::find_if_not(text, is_digit) - text.begin() <= 3;
        for (; !text.empty() && (is_digit(text[0]) || (is_grouped && starts_with_thousands(text)));
             text.remove_prefix(1)) {
            if (is_digit(text[0])) value = to_dimension(value * 10 + (text[0] - '0'));
        }
        numbers.push_back(to_dimension(value));
    }
}

// The whole numbers in some text. Groups of thousands, as in "2,147,483,647", "1.024" or "65 535", are joined unless
// reading them apart gives `wanted` numbers.
std::vector<std::uint32_t> numbers_in(std::string_view text, std::size_t wanted) {
    const auto apart = read_numbers(text, false);
    return apart.size() == wanted ? apart : read_numbers(text, true);
}

struct Label {
    Limit limit;
    std::string_view words;
};

// The first that a line has decides, so a label stands before any that it contains.
constexpr auto labels = std::to_array<Label>({
    {Limit::reserved_shared_per_block, "reservedsharedmemperblock|reservedsharedmemoryperblock"},
    {Limit::shared_per_block_opt_in, "sharedmemperblockoptin|sharedmemoryperblockoptin"},
    {Limit::shared_per_sm, "sharedmemorypermultiprocessor|sharedmempermultiprocessor|sharedmemorypersm"},
    {Limit::shared_per_block,
     "sharedmemoryperblock|sharedmemperblock|sharedmemoryavailableperblock|sharedmemorysizeperblock|sharedmemoryblock"},
    {Limit::registers_per_sm, "registerspermultiprocessor|regspermultiprocessor|registerspersm"},
    {Limit::registers_per_block,
     "registersavailableperblock|registersperblock|registerperblock|regsperblock|regperblock|registersblock"},
    {Limit::max_threads_per_sm, "threadspermultiprocessor|threadspersm|threadspermp"},
    {Limit::max_blocks_per_sm, "blockspermultiprocessor|blockspersm"},
    {Limit::max_threads_per_block, "threadsperblock|threadsblock"},
    {Limit::max_block, "ofathreadblock|dimensionofablock|dimensionofblock|threaddim|threadsdim|blockdim|blocksize"},
    {Limit::max_grid, "ofagridsize|dimensionofagrid|dimensionofgrid|griddim|gridsize"},
    {Limit::multiprocessors,
     "numberofmultiprocessors|multiprocessorcount|multiprocessorsxcoresmpcores|numberofsms|smcount"},
    {Limit::watchdog, "runtimelimitonkernels|executiontimeout|kernelexectimeout"},
    {Limit::cooperative_launch, "supportscooperativekernellaunch|cooperativelaunch"},
});

// One GPU's lines. A size may come an axis a line.
struct GpuLines {
    std::optional<int> index;
    std::optional<std::string> name;
    std::optional<std::uint32_t> major;
    std::optional<std::uint32_t> minor;
    std::map<Limit, std::array<std::optional<std::uint32_t>, 3>> values;
};

class ListingReader {
public:
    void read(std::string_view text) {
        const ListingLine line{text};
        if (!read_limit(line) && !read_capability(line)) read_heading(line, text);
    }

    const std::vector<GpuLines>& sections() const { return sections_; }

private:
    // A fact that the current GPU has already begins the next one.
    template <class Value>
    void set(std::optional<Value> GpuLines::*fact, const Value& value) {
        if (sections_.back().*fact) sections_.emplace_back();
        sections_.back().*fact = value;
    }

    void set_limit(Limit limit, std::size_t axis, std::uint32_t value) {
        // The same value again is a remark on the listing, as in a forum post.
        const auto known = sections_.back().values[limit].at(axis);
        if (known && known != value) sections_.emplace_back();
        sections_.back().values[limit].at(axis) = value;
    }

    void read_size(Limit limit, std::string_view rest) {
        const auto numbers = numbers_in(rest, 3);
        const auto words = squashed(rest);
        if (numbers.size() == 3) {
            for (std::size_t axis = 0; axis < 3; ++axis) set_limit(limit, axis, numbers[axis]);
        } else if (numbers.size() == 2 && numbers[0] < 3) {  // maxGridSize[1]: 65535
            set_limit(limit, numbers[0], numbers[1]);
        } else if (const auto axis = words.find_first_of("xyz"); numbers.size() == 1 && axis != std::string::npos) {
            set_limit(limit, words[axis] - 'x', numbers[0]);
        }
    }

    void read_value(Limit limit, std::string_view rest) {
        const auto kind = row_of(limit).kind;
        if (kind == LimitRow::Kind::size) return read_size(limit, rest);
        if (kind == LimitRow::Kind::flag) {
            // The answer that comes first counts, as in "Yes (since 6.0)".
            const ListingLine answer{rest.substr(rest.find_first_of(":=") + 1)};
            const auto no = answer.first_of("no|false|disabled|unsupported|0");
            const auto yes = answer.first_of("yes|true|enabled|1");
            if (no != yes) set_limit(limit, 0, yes < no ? 1 : 0);
        } else if (const auto numbers = numbers_in(rest, 1); !numbers.empty()) {
            // The unit may stand on either side: "48 KB", "(Kbytes) 48.000", "64K". In "49.152 (48 KB)" it is
            // another's.
            const auto digit = rest.find_first_of("0123456789");
            const auto own = rest.substr(0, rest.find('(', digit));
            const auto whole = numbers_in(rest.substr(0, rest.find('.', digit)), 1)[0];
            const bool in_kibi = whole < 1024 && own.find_first_of("kK") != std::string_view::npos &&
                                 (kind == LimitRow::Kind::bytes || limit == Limit::registers_per_block ||
                                  limit == Limit::registers_per_sm);
            set_limit(limit, 0, in_kibi ? whole * 1024 : numbers[0]);
        }
    }

    bool read_limit(const ListingLine& line) {
        for (const auto& [limit, words] : labels) {
            const auto rest = line.after(words);
            if (!rest) continue;
            read_value(limit, *rest);
            return true;
        }
        for (const auto& [limit, noun] : {std::pair{Limit::max_block, "block"}, std::pair{Limit::max_grid, "grid"}}) {
            for (std::size_t axis = 0; axis < 3; ++axis) {
                const auto numbers = numbers_in(line.after(format("dimension{}of{}", axis, noun)).value_or(""), 1);
                if (!numbers.empty()) set_limit(limit, axis, numbers[0]);
            }
        }
        // "(082) Multiprocessors, (128) CUDA Cores/MP", or "Multiprocessors: 82".
        const auto lead = line.before("multiprocessors");
        if (!lead) return false;
        const auto bracket = lead->rfind('(');
        read_value(Limit::multiprocessors,
                   bracket != std::string_view::npos ? lead->substr(bracket) : *line.after("multiprocessors"));
        return true;
    }

    bool read_capability(const ListingLine& line) {
        auto rest = line.after("majorminor|capabilit|devicerevisionnumber").value_or("");
        rest.remove_prefix(std::min(rest.find_first_of("0123456789"), rest.size()));
        const auto parts = numbers_in(rest.substr(0, rest.find_first_not_of("0123456789., ")), 2);
        if (parts.size() == 2) {
            const auto both = ComputeCapability{parts[0], parts[1]};
            if (sections_.back().major == both.major && sections_.back().minor == both.minor &&
                sections_.back().values.empty())
                return true;
            set(&GpuLines::major, both.major);
            set(&GpuLines::minor, both.minor);
            return true;
        }
        const auto first = numbers_in(line.after("major").value_or(""), 1);
        const auto second = numbers_in(line.after("minor").value_or(""), 1);
        if (!first.empty()) set(&GpuLines::major, first[0]);
        if (!second.empty()) set(&GpuLines::minor, second[0]);
        return !first.empty() || !second.empty();
    }

    void set_name(std::string_view rest) {
        constexpr std::string_view around = " \t:=\"'`*|,;\\";
        rest.remove_prefix(std::min(rest.find_first_not_of(around), rest.size()));
        rest = rest.substr(0, rest.find_last_not_of(around) + 1);
        if (!rest.empty()) set(&GpuLines::name, std::string{rest});
    }

    // `Device 0: "name"`, `Device Number: 0`, `CUDA Device #0`, `Device Name: name`.
    void read_heading(const ListingLine& line, std::string_view text) {
        const auto is_only = [&](std::string_view label, std::initializer_list<std::string_view> leads) {
            // A log may begin each line with "app | ", "[rank0]", a line number or a time such as 2026-01-02T10:11Z.
            const auto start = line.before(label).value_or("?x");
            auto lead = squashed(start.substr(start.find_last_of("|]") + 1));
            lead.erase(0, lead.find_first_not_of("0123456789tz"));
            return std::ranges::find(leads, lead) != leads.end();
        };
        if (is_only("name", {"", "device", "gpu", "prop"})) return set_name(*line.after("name"));
        if (!is_only("device", {"", "cuda", "gpu", "generalinformationfor"})) return;
        auto rest = line.after("devicenumber|device").value_or(text);
        rest.remove_prefix(std::min(rest.find_first_not_of(" \t:#="), rest.size()));
        const auto digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
        if (digits == 0 || digits > 4) return;
        set(&GpuLines::index, static_cast<int>(numbers_in(rest.substr(0, digits), 1)[0]));
        if (rest.substr(digits).starts_with(':')) set_name(rest.substr(digits));
        if (rest.substr(digits).starts_with(" name")) set_name(*line.after("name"));
    }

    std::vector<GpuLines> sections_{1};
};

DeviceSheet sheet_from(const GpuLines& section) {
    DeviceSheet sheet{section.name.value_or(""), section.index, {*section.major, *section.minor}};
    for (const auto& [limit, numbers] : section.values) {
        const auto& [x, y, z] = numbers;
        if (x && row_of(limit).kind != LimitRow::Kind::size) sheet.limits[limit] = {{*x}};
        if (x && y && z) sheet.limits[limit] = {{*x, *y, *z}};
    }
    return sheet;
}

// A listing is ASCII. Anything else is a curly quote, a wide space or a mark of the encoding, and none carries meaning.
std::string as_plain_text(std::string_view text) {
    std::string ascii;
    bool was_wide = false;
    for (const char each : text) {
        const bool is_wide = static_cast<unsigned char>(each) >= 0x80;
        if (each != '\0' && !(is_wide && was_wide)) ascii += each == '\r' ? '\n' : is_wide ? ' ' : each;
        was_wide = is_wide;
    }
    drop_colours(ascii);
    return ascii;
}

std::vector<DeviceSheet> read_listing(std::string_view text) {
    ListingReader reader;
    const auto ascii = as_plain_text(text);
    for (const auto line : split(ascii, '\n')) reader.read(line);

    std::vector<DeviceSheet> sheets;
    bool has_capability = false;
    bool has_limits = false;
    for (const auto& section : reader.sections()) {
        has_limits = has_limits || !section.values.empty();
        if (!section.major || !section.minor) continue;
        has_capability = true;
        if (auto sheet = sheet_from(section); !sheet.limits.empty()) sheets.push_back(std::move(sheet));
    }
    if (!sheets.empty()) return sheets;
    std::vector<std::string> missing;
    if (!has_capability)
        missing.emplace_back("no compute capability, as in 'CUDA Capability Major/Minor version number: 8.6'");
    if (has_capability || !has_limits)
        missing.emplace_back("no limit, as in 'Maximum number of threads per block: 1024'");
    throw InputError{"not a profile or a device listing: it has " + joined(missing, ", and ")};
}

// The rules divide by some limits, and a 0 in any of these is a damaged line, not a GPU.
void check_sense(const DeviceSheet& sheet) {
    for (const auto& [limit, entry] : sheet.limits) {
        const auto& row = row_of(limit);
        const bool may_be_zero = row.kind == LimitRow::Kind::flag || limit == Limit::reserved_shared_per_block ||
                                 limit == Limit::portable_cluster_blocks;
        // So small a number is in another unit than it seems.
        const bool is_large = row.kind == LimitRow::Kind::bytes || limit == Limit::max_threads_per_sm ||
                              limit == Limit::registers_per_block || limit == Limit::registers_per_sm;
        const bool too_small = is_large && entry.value.x < 256;
        if (!may_be_zero && (entry.value.has_zero() || too_small)) {
            throw InputError{format("no GPU has a {} of {}", row.key, too_small ? entry.value.x : 0)};
        }
    }
}

}  // namespace

std::vector<DeviceSheet> read_sheets(std::string_view text) {
    refuse_compressed(text);
    const bool is_profile = contains_any(replaced(text, {"\0", 1}, ""), {"\"devices\""}) || text.starts_with('{');
    auto sheets = is_profile ? read_profile(text) : read_listing(text);
    for (const auto& sheet : sheets) check_sense(sheet);
    return sheets;
}

}  // namespace launchcheck
