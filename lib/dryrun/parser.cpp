#include "dryrun/parser.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "binary/ptx.h"
#include "dryrun/opcodes.h"
#include "dryrun/outline.h"
#include "model/input_error.h"
#include "model/symbol.h"

namespace launchcheck::ptx {
namespace {

// What the functions of one program share while they are read.
struct Linker {
    const Outline& outline;
    Program program;
    std::vector<std::string_view> names;         // Of the functions that are needed so far.
    std::map<std::string_view, Operand> arrays;  // The module's shared ones that are used so far.
    std::size_t instructions = 0;

    // A function's own array has the function's name in its symbol.
    Operand add_shared(std::string_view symbol, std::optional<std::uint64_t> size) {
        constexpr std::size_t most_arrays = 1024;
        if (program.shared.size() == most_arrays) return {};
        const auto name = demangled(std::string{symbol});
        program.shared.push_back({name.substr(name.rfind(':') + 1), size});
        return {Operand::Kind::shared_array, false, program.shared.size() - 1};
    }

    std::optional<std::uint32_t> function_named(std::string_view name) {
        constexpr std::size_t most_functions = 1024;
        const auto index = to_dimension(std::ranges::find(names, name) - names.begin());
        if (!outline.functions.contains(name) || index == most_functions) return std::nullopt;
        if (index == names.size()) names.push_back(name);
        return index;
    }
};

std::optional<Operand> special_named(std::string_view name) {
    constexpr std::array<std::string_view, 4> vectors{"%tid.", "%ctaid.", "%ntid.", "%nctaid."};
    const auto* found = std::ranges::find(vectors, name.substr(0, name.size() - 1));
    if (found == vectors.end() || name.back() < 'x' || name.back() > 'z') return std::nullopt;
    return Operand{Operand::Kind::special, false,
                   static_cast<std::uint64_t>(3 * (found - vectors.begin()) + name.back() - 'x')};
}

class FunctionReader {
public:
    FunctionReader(Linker& linker, std::string_view text) : linker_{linker}, tokens_{text} {}

    Function read() {
        for (auto token = next(); token != "{"; token = next()) {
            if (token == ".param") declare(token, true);
            if (token == ".reg") throw InputError{"a function takes its parameters in registers"};
        }
        for (scopes_.push_back(hidden_.size()); !scopes_.empty();) read_statement(next());
        for (const auto& [index, label] : jumps_) {
            const auto target = labels_.find(label);
            auto& jump = function_.code[index];
            // Inline assembly may have the same label in many scopes.
            if (labels_.count(label) != 1) jump.op = Op::stop;
            if (target != labels_.end()) jump.target = target->second;
        }
        return std::move(function_);
    }

private:
    std::string_view next() {
        const auto token = tokens_.next();
        if (token.empty()) throw InputError{"damaged PTX: a function has no end"};
        return token;
    }

    void declare(std::string_view space, bool only_one) {
        for (const auto& [name, size, is_range] : read_declarations(tokens_, only_one)) {
            if (is_range) {
                ranges_.insert(name);
                continue;
            }
            const auto old = names_.find(name);
            hidden_.emplace_back(name, old == names_.end() ? Operand{} : old->second);
            names_[name] = space == ".reg"      ? Operand{Operand::Kind::reg, false, function_.registers++}
                           : space == ".shared" ? linker_.add_shared(name, size)
                                                : Operand{Operand::Kind::variable, false, function_.variables++};
        }
    }

    void read_statement(std::string_view token) {
        if (token == "{") return scopes_.push_back(hidden_.size());
        if (token == "}") {
            for (; hidden_.size() > scopes_.back(); hidden_.pop_back()) {
                const auto& [name, old] = hidden_.back();
                old.kind == Operand::Kind::unknown ? void(names_.erase(name)) : void(names_[name] = old);
            }
            return scopes_.pop_back();
        }
        if (token == ".reg" || token == ".param" || token == ".local" || token == ".shared")
            return declare(token, false);
        if (token == ".loc") return read_location();
        if (token.starts_with('.')) return tokens_.skip_past_token(";");
        if (token == ";") return;
        if (!tokens_.rest().starts_with("::") && tokens_.accept(":"))
            return void(labels_.emplace(token, to_dimension(function_.code.size())));
        read_instruction(token);
    }

    // It may go on with ", function_name LABEL, inlined_at FILE LINE COLUMN".
    void read_location() {
        file_ = to_dimension(number_in(next()).value_or(0));
        line_ = to_dimension(number_in(next()).value_or(0));
        next();
        while (tokens_.accept(",")) {
            for (int words = next() == "inlined_at" ? 3 : 1; words > 0; --words) next();
            if (tokens_.accept("+")) next();
        }
    }

    Operand operand_named(std::string_view name) {
        if (name == "!" || name == "-") {
            const auto rest = next();
            auto operand = rest == "!" || rest == "-" ? Operand{} : operand_named(rest);
            if (name == "-")
                return operand.kind == Operand::Kind::number ? Operand{Operand::Kind::number, false, -operand.value}
                                                             : Operand{};
            operand.negated = true;
            return operand;
        }
        if (const auto found = names_.find(name); found != names_.end()) return found->second;
        if (const auto number = name == "WARP_SZ" ? 32 : number_in(name))
            return {Operand::Kind::number, false, *number};
        if (ranges_.contains(name.substr(0, name.find_last_not_of("0123456789") + 1)))
            return names_[name] = {Operand::Kind::reg, false, function_.registers++};
        if (const auto special = special_named(name)) return *special;
        if (name.starts_with('%')) linker_.program.has_other_identity = true;
        if (name == "%laneid") return {Operand::Kind::special, false, static_cast<std::uint64_t>(Special::laneid)};
        const auto array = linker_.outline.shared.find(name);
        if (array == linker_.outline.shared.end()) return {};
        auto [known, is_new] = linker_.arrays.try_emplace(name);
        return is_new ? known->second = linker_.add_shared(name, array->second) : known->second;
    }

    // One of the operands between commas: a name, a vector, a pair or a list in brackets.
    struct Group {
        std::vector<Operand> operands;
        std::string_view first_word;
        std::string_view opening;
        bool is_sum = false;
    };

    std::vector<Group> read_groups() {
        std::vector<Group> groups;
        int depth = 0;
        for (auto token = next(); token != ";"; token = next()) {
            if (groups.empty() || (token == "," && depth == 0)) groups.emplace_back();
            auto& group = groups.back();
            if (token == "{" || token == "[" || token == "(") {
                if (depth++ == 0) group.opening = token;
            } else if (token == "}" || token == "]" || token == ")") {
                --depth;
            } else if (token == "+") {
                group.is_sum = true;
            } else if (token != "," && token != "|") {
                if (group.operands.empty()) group.first_word = token;
                group.operands.push_back(operand_named(token));
            }
        }
        return groups;
    }

    void add_call(Instruction& call, const std::vector<Group>& groups) {
        const auto callee = std::ranges::find(groups, "", &Group::opening);
        const auto target = callee == groups.end() ? std::nullopt : linker_.function_named(callee->first_word);
        for (const auto& group : groups) {
            if (group.opening == "(") std::ranges::copy(group.operands, std::back_inserter(call.sources));
        }
        if (target) return void(call.target = *target);
        linker_.program.has_other_identity = true;
        call.op = callee != groups.end() && callee->first_word == "vprintf" ? Op::unknown : Op::stop;
    }

    static void add_operands(Instruction& instruction, const std::vector<Group>& groups, bool has_results) {
        for (const auto& group : groups) {
            const auto& operands = group.operands;
            const bool has_offset = operands.size() == 2 && operands[1].kind == Operand::Kind::number &&
                                    (group.is_sum || group.opening == "[");
            if (group.opening == "[" && instruction.op != Op::unknown) {
                if (operands.size() == 1 || has_offset) instruction.address = operands[0];
                if (has_offset) instruction.offset = static_cast<std::int64_t>(operands[1].value);
                continue;
            }
            if (group.is_sum || (group.opening.empty() && operands.size() > 1 && &group != &groups.front()))
                instruction.op = Op::unknown;
            const bool is_result = has_results && &group == &groups.front() && group.opening != "[";
            std::ranges::copy(operands, std::back_inserter(is_result ? instruction.results : instruction.sources));
            if (group.opening == "[") instruction.has_effect = true;
            if (instruction.op == Op::store && instruction.vector_size == 0)
                instruction.vector_size = to_dimension(operands.size());
        }
    }

    void read_instruction(std::string_view token) {
        if (++linker_.instructions > most_instructions) throw InputError{"the kernel's PTX is too long"};
        const auto guard = token == "@" ? std::optional{operand_named(next())} : std::nullopt;
        auto opcode = guard ? next() : token;
        while (tokens_.rest().starts_with("::")) {
            tokens_.skip(2);
            opcode = {opcode.begin(), next().end()};
        }
        auto instruction = decode(opcode);
        instruction.guard = guard;
        instruction.file = file_;
        instruction.line = line_;
        if (gives_identity(opcode)) linker_.program.has_other_identity = true;
        const auto groups = read_groups();
        if (instruction.op == Op::call) {
            add_call(instruction, groups);
        } else if (instruction.op == Op::branch) {
            jumps_.emplace_back(function_.code.size(), groups.empty() ? "" : groups[0].first_word);
        } else {
            const bool reduces = opcode.find(".red") != std::string_view::npos;
            // A barrier for a stated number of threads may be meant for only some of them.
            if (instruction.op == Op::barrier && groups.size() != (reduces ? 3 : 1)) instruction.op = Op::stop;
            add_operands(instruction, groups, instruction.op != Op::barrier || reduces);
        }
        function_.code.push_back(std::move(instruction));
    }

    Linker& linker_;
    PtxTokens tokens_;
    Function function_;
    std::unordered_map<std::string_view, Operand> names_;
    std::set<std::string_view> ranges_;
    std::vector<std::pair<std::string_view, Operand>>
        hidden_;  // What each declaration hid, to put back at its scope's end.
    std::vector<std::size_t> scopes_;
    std::unordered_multimap<std::string_view, std::uint32_t> labels_;
    std::vector<std::pair<std::size_t, std::string_view>> jumps_;
    std::uint32_t file_ = 0;
    std::uint32_t line_ = 0;
};

}  // namespace

std::optional<Program> parse_kernel(const Outline& outline, const std::string& symbol) {
    Linker linker{outline};
    if (!linker.function_named(symbol)) return std::nullopt;
    auto& program = linker.program;
    const auto head = linker.outline.functions.at(symbol);
    for (const auto& kernel : ptx_kernels(".entry " + std::string{head.substr(0, head.find('{') + 1)}))
        program.parameters = *kernel.parameters;
    while (program.functions.size() < linker.names.size()) {
        auto function =
            FunctionReader{linker, linker.outline.functions.at(linker.names[program.functions.size()])}.read();
        program.functions.push_back(std::move(function));
    }
    program.files = outline.files;
    return std::move(program);
}

}  // namespace launchcheck::ptx
