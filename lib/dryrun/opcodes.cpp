#include "dryrun/opcodes.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "dryrun/outline.h"
#include "model/text.h"

namespace launchcheck::ptx {
namespace {

template <class Value, std::size_t Count>
std::optional<Value> named(const std::array<std::pair<std::string_view, Value>, Count>& table, std::string_view name) {
    const auto* found = std::ranges::find(table, name, &std::pair<std::string_view, Value>::first);
    return found == table.end() ? std::nullopt : std::optional{found->second};
}

// clang-format off
constexpr auto operations = std::to_array<std::pair<std::string_view, Op>>({
    {"mov", Op::mov}, {"cvta", Op::mov}, {"cvt", Op::cvt}, {"add", Op::add}, {"sub", Op::sub}, {"mul", Op::mul},
    {"mad", Op::mad}, {"div", Op::div}, {"rem", Op::rem}, {"min", Op::min}, {"max", Op::max}, {"abs", Op::abs},
    {"neg", Op::neg}, {"and", Op::bit_and}, {"or", Op::bit_or}, {"xor", Op::bit_xor}, {"not", Op::bit_not},
    {"shl", Op::shl}, {"shr", Op::shr}, {"bfe", Op::bfe}, {"setp", Op::setp}, {"selp", Op::selp}, {"ld", Op::load},
    {"ldu", Op::load}, {"st", Op::store}, {"atom", Op::atomic}, {"red", Op::atomic}, {"bra", Op::branch},
    {"call", Op::call}, {"ret", Op::ret}, {"exit", Op::exit}, {"bar", Op::barrier}, {"barrier", Op::barrier},
    {"trap", Op::stop}, {"brx", Op::stop}, {"brkpt", Op::stop}});

constexpr auto comparisons = std::to_array<std::pair<std::string_view, Compare>>({
    {"eq", Compare::eq}, {"ne", Compare::ne}, {"lt", Compare::lt}, {"le", Compare::le}, {"gt", Compare::gt},
    {"ge", Compare::ge}, {"lo", Compare::lt}, {"ls", Compare::le}, {"hi", Compare::gt}, {"hs", Compare::ge}});

constexpr auto halves = std::to_array<std::pair<std::string_view, Half>>({
    {"lo", Half::low}, {"hi", Half::high}, {"wide", Half::wide}});

constexpr auto spaces = std::to_array<std::pair<std::string_view, Space>>({
    {"global", Space::global}, {"shared", Space::shared}, {"shared::cta", Space::shared}, {"local", Space::own},
    {"param", Space::own}, {"param::entry", Space::own}, {"param::func", Space::own}, {"const", Space::other},
    {"shared::cluster", Space::other}});
// clang-format on

// False if it may change the result in a way that we do not know.
bool apply_modifier(Instruction& instruction, std::string_view modifier) {
    const auto set = [](auto& member, const auto& value) {
        if (value) member = *value;
        return value.has_value();
    };
    if (const auto type = type_named(modifier); type.bits != 0) {
        (instruction.type.bits == 0 ? instruction.type : instruction.source_type) = type;
        const bool only_moves = instruction.op == Op::mov || instruction.op == Op::selp;
        return type.bits <= 64 && (modifier[0] != 'f' || only_moves);
    }
    if (instruction.op == Op::setp && (modifier == "and" || modifier == "or" || modifier == "xor"))
        return set(instruction.combine, named(operations, modifier));
    if (instruction.op == Op::setp) return set(instruction.compare, named(comparisons, modifier));
    if (instruction.op == Op::mul || instruction.op == Op::mad) return set(instruction.half, named(halves, modifier));
    return set(instruction.space, named(spaces, modifier)) || modifier == "to";
}

}  // namespace

Instruction decode(std::string_view opcode) {
    Instruction instruction{.op = named(operations, opcode.substr(0, opcode.find('.'))).value_or(Op::unknown)};
    bool understood = true;
    for (auto rest = opcode; rest.find('.') != std::string_view::npos;) {
        rest.remove_prefix(rest.find('.') + 1);
        understood = apply_modifier(instruction, rest.substr(0, rest.find('.'))) && understood;
    }
    const auto op = instruction.op;
    instruction.has_effect = op > Op::load;
    // The modifiers of an access are about caches and order, but for these.
    const bool is_access = op >= Op::load && op <= Op::atomic;
    if (is_access && (instruction.type.bits < 8 || contains_any(opcode, {".async", ".bulk"}) ||
                      (op == Op::atomic && contains_any(opcode, {".v"}))))
        instruction.op = Op::unknown;
    if (op < Op::load &&
        (!understood || instruction.type.bits == 0 || (op == Op::cvt && instruction.source_type.bits == 0)))
        instruction.op = Op::unknown;
    if (op == Op::barrier && contains_any(opcode, {".warp", ".cluster"})) instruction.op = Op::unknown;
    if (op == Op::barrier && contains_any(opcode, {".arrive"})) instruction.op = Op::stop;
    return instruction;
}

bool gives_identity(std::string_view opcode) {
    constexpr std::array<std::string_view, 13> prefixes{
        "atom.", "red.",   "elect.",   "vote.",    "match.",    "activemask",           "mma.",
        "wmma.", "wgmma.", "ldmatrix", "tcgen05.", "multimem.", "clusterlaunchcontrol."};
    return std::ranges::any_of(prefixes, [&](auto prefix) { return opcode.starts_with(prefix); });
}

}  // namespace launchcheck::ptx
