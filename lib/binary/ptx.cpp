#include "binary/ptx.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "model/input_error.h"

namespace launchcheck {
namespace {

// Words and single marks, without white space and comments. The empty token is the end.
class Tokens {
public:
    explicit Tokens(std::string_view text) : rest_{text.substr(0, text.find('\0'))} {
        if (constexpr std::string_view mark = "\xEF\xBB\xBF"; rest_.starts_with(mark)) rest_.remove_prefix(mark.size());
    }

    std::string_view next() {
        skip_blanks();
        std::size_t length = std::ranges::find_if_not(rest_, is_in_word) - rest_.begin();
        if (rest_.starts_with('"')) length = std::min(rest_.find('"', 1), rest_.size() - 1) + 1;
        const auto token = rest_.substr(0, std::max<std::size_t>(length, 1));
        rest_.remove_prefix(token.size());
        return token;
    }

    bool accept(std::string_view token) {
        auto ahead = *this;
        if (ahead.next() != token) return false;
        *this = ahead;
        return true;
    }

    void skip_past(std::string_view end) {
        const auto at = rest_.find(end, 2);
        rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + end.size());
    }

private:
    static bool is_in_word(unsigned char c) { return std::isalnum(c) || c == '_' || c == '.' || c == '$' || c == '%'; }

    void skip_blanks() {
        while (!rest_.empty()) {
            if (rest_.starts_with("//")) {
                skip_past("\n");
            } else if (rest_.starts_with("/*")) {
                skip_past("*/");
            } else if (std::isspace(static_cast<unsigned char>(rest_.front()))) {
                rest_.remove_prefix(1);
            } else {
                break;
            }
        }
    }

    std::string_view rest_;
};

std::uint32_t read_count(Tokens& tokens) {
    const auto token = tokens.next();
    const bool hex = token.starts_with("0x");
    std::uint32_t value = 0;
    std::from_chars(token.begin() + (hex ? 2 : 0), token.end(), value, hex ? 16 : 10);
    if (value == 0) throw InputError{text("damaged PTX: '{}' stands where a size should", token.substr(0, 40))};
    return value;
}

Dim3 read_size(Tokens& tokens) {
    Dim3 size;
    for (const auto axis : axes) {
        size[axis] = read_count(tokens);
        if (!tokens.accept(",")) break;
    }
    return size;
}

// From after ".entry" to the body. Nothing, for a kernel that is only declared.
std::optional<Kernel> read_entry(Tokens& tokens) {
    Kernel kernel{.symbol = std::string{tokens.next()}, .image_read = true};
    for (auto token = tokens.next(); token != "{"; token = tokens.next()) {
        if (token.empty()) throw InputError{text("damaged PTX: kernel {} has no body", kernel.symbol)};
        if (token == ";") return std::nullopt;
        if (token == ".pragma") tokens.skip_past(";");
        if (token == ".maxntid") kernel.launch_bounds = to_dimension(read_size(tokens).volume());
        if (token == ".reqntid") kernel.required_block = read_size(tokens);
        if (token == ".reqnctapercluster") kernel.required_cluster = read_size(tokens);
        if (token == ".maxclusterrank") kernel.max_cluster_blocks = read_count(tokens);
        if (token == ".explicitcluster") kernel.needs_cluster = true;
        if (token == ".blocksareclusters") kernel.grid_counts_clusters = true;
    }
    return kernel;
}

}  // namespace

std::optional<Target> ptx_target(std::string_view ptx) {
    Tokens tokens{ptx};
    if (!tokens.accept(".version") || tokens.next().empty() || !tokens.accept(".target")) return std::nullopt;
    const auto name = tokens.next();
    std::uint32_t number = 0;
    std::from_chars(name.begin() + (name.find('_') + 1), name.end(), number);
    if (number == 0) return std::nullopt;
    const auto reach = name.ends_with('a')   ? Target::Reach::architecture
                       : name.ends_with('f') ? Target::Reach::family
                                             : Target::Reach::usual;
    return Target{ComputeCapability::from_number(number), reach, true};
}

std::vector<Kernel> ptx_kernels(std::string_view ptx) {
    std::vector<Kernel> kernels;
    Tokens tokens{ptx};
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token != ".entry") continue;
        if (auto kernel = read_entry(tokens)) kernels.push_back(std::move(*kernel));
    }
    return kernels;
}

}  // namespace launchcheck
