#include "ptx/parser.h"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include "model/input.h"
#include "model/symbol.h"
#include "ptx/control_flow.h"
#include "ptx/dependence.h"
#include "ptx/instruction_table.h"
#include "ptx/loops.h"
#include "ptx/passes.h"
#include "ptx/symbols.h"

namespace launchcheck::ptx {
namespace {

InputError lacks_operand() { return InputError{"damaged PTX: an instruction lacks an operand"}; }

// One of the operands between commas: a name, a vector, a pair, an address or a list in round brackets.
struct Group {
    std::vector<Operand> operands;
    Statement::Tokens tokens;
    std::string_view first_word;
    char opening = 0;
    bool is_sum = false;
};

// What a program's functions share while they are read.
class Linker {
public:
    Linker(const Outline& its_outline, Listing& its_listing, bool with_statements)
        : outline{its_outline}, listing{its_listing}, keeps_statements{with_statements} {}

    std::optional<std::uint32_t> function_named(std::string_view name) {
        if (!outline.functions.contains(name)) return std::nullopt;
        const auto [entry, is_new] = indices_.try_emplace(name, to_dimension(listing.functions.size()));
        if (is_new) listing.functions.push_back(name);
        return entry->second;
    }

    const Instruction& decoded(std::string_view opcode) {
        auto [entry, is_new] = decoded_.try_emplace(opcode);
        if (is_new) entry->second = decode(opcode);
        if (is_new && (entry->second.op == Op::unmodelled || entry->second.op == Op::matrix_product))
            entry->second.target = add_name(std::string{opcode});
        return entry->second;
    }

    std::uint32_t add_name(std::string name) {
        program.names.push_back(std::move(name));
        return to_dimension(program.names.size() - 1);
    }

    const Outline& outline;
    Listing& listing;
    const bool keeps_statements;
    Program& program = listing.program;
    Symbols symbols{outline, program};
    SourceLines lines{outline.files};

private:
    std::map<std::string_view, std::uint32_t> indices_;
    std::unordered_map<std::string_view, Instruction> decoded_;
};

// Leaves a function with one `ret`, at its end. Of the instructions that jump or wait, only a branch keeps a guard.
class FunctionReader {
public:
    FunctionReader(Linker& linker, std::string_view text) : linker_{linker}, tokens_{text} {}

    Function read() {
        function_.first = here();
        linker_.lines.begin_function();
        open_scope();
        for (auto token = next(); token != "{"; token = next()) {
            if (token == ".param") declare_parameter(read_declarations(tokens_, true).front().name);
            if (token == ".reg") throw InputError{"a function takes its parameters in registers"};
        }
        while (scope_ != nowhere) read_statement(next());
        labels_[{0, ""}] = here();
        emit(linker_.decoded("ret"), {}, {});
        keep_statement({.op = Op::ret});
        function_.end = here();
        for (const auto& jump : jumps_) program_.code[jump.instruction].target = target_of(jump);
        return std::move(function_);
    }

private:
    struct Jump {
        std::uint32_t instruction;
        std::uint32_t scope;
        std::string_view label;  // Empty for the function's end.
    };

    std::uint32_t here() const { return to_dimension(program_.code.size()); }
    bool is_kernel() const { return program_.functions.empty(); }

    std::string_view next() {
        const auto token = tokens_.next();
        if (token.empty()) throw InputError{"damaged PTX: a function has no end"};
        return token;
    }

    void open_scope() {
        constexpr std::uint32_t deepest = 256;  // A name is searched for in every open scope.
        if (++depth_ > deepest) throw InputError{"the kernel's PTX is nested too deeply"};
        symbols_.open_scope();
        outer_scopes_.push_back(std::exchange(scope_, to_dimension(outer_scopes_.size())));
    }

    void close_scope() {
        --depth_;
        scope_ = outer_scopes_[scope_];
        symbols_.close_scope();
    }

    // Inline assembly may have the same label in many scopes.
    std::uint32_t target_of(const Jump& jump) const {
        for (auto scope = jump.scope; scope != nowhere; scope = outer_scopes_[scope]) {
            if (const auto found = labels_.find({scope, jump.label}); found != labels_.end()) return found->second;
        }
        throw InputError{"damaged PTX: a branch has no label"};
    }

    void declare_parameter(std::string_view name) {
        if (!is_kernel()) return symbols_.declare(name, function_.parameters.emplace_back(symbols_.new_register(64)));
        if (parameters_ == program_.parameters.size()) throw InputError{"damaged PTX: a kernel has a stray parameter"};
        symbols_.declare(name, symbols_.address(0, program_.parameters[parameters_++].offset));
    }

    void keep_in_preamble(std::string_view text, std::string_view ending = "") {
        if (linker_.keeps_statements) preamble_.emplace_back(text).append(ending);
    }

    // For the instructions since the last statement.
    void keep_statement(Statement statement) {
        if (!linker_.keeps_statements) return;
        auto& statements = linker_.listing.statements;
        statement.preamble = std::exchange(preamble_, {});
        statement.first = to_dimension(statements.size());
        statement.end = here();
        statement.is_nested = depth_ > 1;
        statements.resize(here(), statement);
    }

    void read_statement(std::string_view token) {
        if (token == ".loc") return linker_.lines.read(tokens_);
        if (token.starts_with('.')) return read_directive(token);
        if (token == "{" || token == "}" || token == ";") {
            if (token == "{") open_scope();
            if (token == "}") close_scope();
            if (depth_ > 0) keep_in_preamble(token);
        } else if (!tokens_.rest().starts_with("::") && tokens_.accept(":")) {
            read_label(token);
        } else {
            read_instruction(token);
        }
    }

    void read_directive(std::string_view name) {
        if (name == ".reg") {
            for (const auto& each : read_declarations(tokens_)) symbols_.declare_register(each);
        } else if (name == ".param" || name == ".local" || name == ".shared") {
            const auto space = name == ".param" ? Space::passed : name == ".local" ? Space::local : Space::shared;
            for (const auto& each : read_declarations(tokens_)) symbols_.declare_variable(space, each);
        } else if (name == ".pragma") {
            read_pragma();
        }
        tokens_.skip_past_token(";");
        if (name != ".shared") keep_in_preamble({name.data(), tokens_.rest().data()});
    }

    // A compiler that has widened a load may put `.pragma "used_bytes_mask 0xfff";` before it.
    void read_pragma() {
        constexpr std::string_view lead = "\"used_bytes_mask ";
        if (const auto words = next(); words.starts_with(lead))
            used_bytes_mask_ = number_in(words.substr(lead.size(), words.size() - lead.size() - 1)).value_or(0);
    }

    void read_label(std::string_view name) {
        labels_[{scope_, name}] = here();
        keep_in_preamble(name, ":");
        auto ahead = tokens_;
        if (!ahead.accept(".branchtargets")) return;
        for (auto token = ahead.next(); !token.empty() && token != ";"; token = ahead.next()) {
            if (token != ",") tables_[name].push_back(token);
        }
    }

    // From its first token, which may be a sign.
    Operand read_operand(std::string_view token, Group& group) {
        if (token == "_") return {};
        if (token != "-" && token != "!") return symbols_.named(token);
        const auto word = group.tokens.emplace_back(next());
        if (token == "-") return number_in(word) ? symbols_.number(-*number_in(word)) : symbols_.named("?");
        auto operand = symbols_.named(word);
        operand.negated = true;
        return operand;
    }

    // The groups' vectors are kept from one instruction to the next. A branch's label is no operand of the program.
    std::span<Group> read_groups(bool is_label) {
        constexpr std::size_t most_tokens = 2048;  // Far more than the longest wgmma has.
        std::size_t count = 0;
        std::size_t tokens = 0;
        int depth = 0;
        for (auto token = next(); token != ";"; token = next()) {
            const bool separates = token == "," && depth == 0;
            if (count == 0 || separates) {
                if (count == groups_.size()) groups_.emplace_back();
                auto& fresh = groups_[count++];
                fresh = {std::move(fresh.operands), std::move(fresh.tokens)};
                fresh.operands.clear();
                fresh.tokens.clear();
            }
            if (++tokens > most_tokens) throw InputError{"damaged PTX: an instruction has no end"};
            auto& group = groups_[count - 1];
            if (!separates && linker_.keeps_statements) group.tokens.push_back(token);
            if (token == "{" || token == "[" || token == "(") {
                if (depth++ == 0) group.opening = token[0];
            } else if (token == "}" || token == "]" || token == ")") {
                --depth;
            } else if (token == "+") {
                group.is_sum = true;
            } else if (token != "," && token != "|") {
                if (group.first_word.empty()) group.first_word = token;
                if (!is_label) group.operands.push_back(read_operand(token, group));
            }
        }
        return {groups_.data(), count};
    }

    void emit(Instruction instruction, std::span<const Operand> results, std::span<const Operand> sources) {
        if (here() == most_instructions) throw InputError{"the kernel's PTX is too long"};
        instruction.location = linker_.lines.current(program_.locations);
        instruction.first_operand = to_dimension(program_.operands.size());
        instruction.results = static_cast<std::uint16_t>(results.size());
        instruction.sources = static_cast<std::uint16_t>(sources.size());
        if (!results.empty()) instruction.form.register_bits = results[0].bits;
        for (const auto& result : results) program_.operands.push_back(result.is_register() ? result : Operand{});
        for (const auto& source : sources) program_.operands.push_back(source ? source : symbols_.named("?"));
        program_.code.push_back(instruction);
    }

    void emit_branch(Operand guard, std::string_view label) {
        jumps_.push_back({here(), scope_, label});
        emit(guarded("bra", guard), {}, {});
    }

    Instruction guarded(std::string_view opcode, Operand guard) {
        auto instruction = linker_.decoded(opcode);
        instruction.guard = guard;
        return instruction;
    }

    void emit_switch(std::span<const Group> groups) {
        const auto table =
            groups.size() == 2 && !groups[0].operands.empty() ? tables_.find(groups[1].first_word) : tables_.end();
        if (table == tables_.end()) throw InputError{"damaged PTX: a branch has no table"};
        for (std::size_t i = 0; i < table->second.size(); ++i) {
            const std::array matches{symbols_.new_register(1)};
            emit(linker_.decoded("setp.eq.u32"), matches, std::array{groups[0].operands[0], symbols_.number(i)});
            emit_branch(matches[0], table->second[i]);
        }
        emit(linker_.decoded("trap"), {}, {});
    }

    void emit_call(std::span<const Group> groups) {
        const auto callee = std::ranges::find(groups, 0, &Group::opening);
        const auto name = callee == groups.end() ? "" : callee->first_word;
        const auto function = linker_.function_named(name);
        const bool is_harmless = name == "vprintf" || name == "malloc" || name == "free";
        auto call = linker_.decoded(function                 ? "call"
                                    : is_harmless            ? "_library"
                                    : name == "__assertfail" ? "trap"
                                                             : "_unseen");
        if (function) call.target = *function;
        if (call.op == Op::unseen_call)
            call.target = linker_.add_name(name.starts_with('%') ? "" : demangled(std::string{name}));
        sources_.clear();
        for (const auto& group : groups) {
            if (group.opening == '(') std::ranges::copy(group.operands, std::back_inserter(sources_));
        }
        emit(call, {}, sources_);
    }

    // A move between a register and its parts. False if it is another kind.
    bool emit_parts(const Instruction& move, std::span<const Operand> results) {
        const auto parts = std::max(results.size(), sources_.size());
        const auto width = move.form.type.bits;
        if (std::min(results.size(), sources_.size()) != 1 || (parts != 2 && parts != 4) ||
            (width != 32 && width != 64))
            return false;
        if (results.size() == 1) {
            const auto opcodes =
                width == 32 ? std::array{"_pack2.b32", "_pack4.b32"} : std::array{"_pack2.b64", "_pack4.b64"};
            emit(guarded(opcodes[parts / 4], move.guard), results, sources_);
            return true;
        }
        for (std::size_t i = 0; i < parts; ++i)
            emit(guarded(width == 32 ? "shr.u32" : "shr.u64", move.guard), results.subspan(i, 1),
                 std::array{sources_[0], symbols_.number(i * width / parts)});
        return true;
    }

    // A number has no sign of its own, and is taken for a signed one.
    void extend_numbers(const Instruction& instruction) {
        if (instruction.form.source.bits != 32 || instruction.has(trait::wide)) return;
        for (auto& source : sources_) {
            if (source.kind != Operand::Kind::constant) continue;
            const auto [number, variable, is_clock, is_workspace] = program_.constants[source.index];
            if (number && variable == nowhere && *number >> 31 == 1)
                source = symbols_.number(extended(*number, {32, true}));
        }
    }

    // The bytes at an access's end that it leaves alone need not lie in its buffer.
    void leave_out_unused_end(Instruction& access) const {
        const auto keep = [&](std::size_t bytes) {
            access.needed = static_cast<std::uint16_t>(std::clamp<std::size_t>(bytes, 1, access.bytes));
        };
        if (access.op == Op::load && used_bytes_mask_ != 0) keep(std::bit_width(used_bytes_mask_));
        if (access.op != Op::store) return;
        auto values = std::span{sources_}.subspan(2);
        if (std::ranges::all_of(values, &Operand::operator bool)) return;
        // A store skips each element that is "_". Other threads may own those, so it is kept out of the search for
        // races.
        access.is_atomic_or_volatile = true;
        while (!values.empty() && !values.back()) values = values.first(values.size() - 1);
        keep(values.size() * access.bytes / access.elements);
    }

    // A product's first sources become the descriptors of B and A, and its shape in the format of tcgen05.mma. A wgmma
    // of 16-bit elements ends with a flag for each operand in shared memory, which tells that it is transposed.
    void put_descriptors_first(Instruction& product, std::span<const Group> groups) {
        const auto operand = [&](std::size_t index) {
            if (index >= groups.size() || groups[index].operands.empty()) throw lacks_operand();
            return groups[index].operands.front();
        };
        const auto mode = product.row->mode;
        const auto zero = symbols_.number(0);
        std::array first{operand(mode == Mode::none ? 1 : 2), zero, mode == Mode::thread ? operand(3) : zero};
        product.has_shared_a = mode != Mode::none && groups[1].opening == 0;
        if (product.has_shared_a) first[1] = operand(1);
        if (mode == Mode::warpgroup) {
            constexpr Bits rows_of_a = 64;
            const auto is_transposed = [&](std::size_t from_end) {
                return Bits{product.elements == 16 && number_of(program_, operand(groups.size() - from_end)) == 1};
            };
            first[2] = symbols_.number(rows_of_a / 16 << 24 | Bits{product.rows} / 8 << 17 | is_transposed(1) << 16 |
                                       is_transposed(2) << 15);
        }
        sources_.insert(sources_.begin(), first.begin(), first.end());
    }

    void emit_plain(Instruction instruction, std::string_view opcode, std::span<const Group> groups) {
        const bool has_results = !groups.empty() && !instruction.has(trait::no_result) && groups[0].opening != '[';
        const auto results = has_results ? std::span{groups[0].operands} : std::span<const Operand>{};
        bool has_address = false;
        bool has_sum = false;
        sources_.clear();
        for (const auto& group : groups.subspan(has_results ? 1 : 0)) {
            std::ranges::copy(group.operands, std::back_inserter(sources_));
            // A tensor map's address shares its brackets with the coordinates.
            if (group.opening == '[' && !group.operands.empty() &&
                (group.operands.size() == 1 || (instruction.op == Op::tensor_copy && !group.is_sum)))
                sources_.insert(sources_.end() - std::ssize(group.operands) + 1, symbols_.number(0));
            has_address = has_address || group.opening == '[';
            has_sum = has_sum || (group.opening != '[' && group.is_sum);
        }
        const auto op = instruction.op;
        if (instruction.has(trait::access)) {
            if (sources_.size() < 2) throw InputError{"damaged PTX: an access has no address"};
            leave_out_unused_end(instruction);
        }
        if (op == Op::matrix_product) put_descriptors_first(instruction, groups);
        if (op == Op::exchange && opcode.find(".sync") == std::string_view::npos)
            sources_.push_back(symbols_.named("?"));
        if (op == Op::move && !has_sum && emit_parts(instruction, results)) return;
        // A function writes its result where its caller says.
        if (op == Op::store && instruction.space == Space::passed && sources_[0].is_register())
            instruction.space = Space::local;

        const bool is_simple = op == Op::calculate || op == Op::move || op == Op::select;
        if (is_simple) extend_numbers(instruction);
        const bool is_odd = has_sum || results.size() != 1 || sources_.empty() || sources_.size() > 4 ||
                            (op == Op::move && sources_.size() != 1);
        const bool only_calculates =
            instruction.row->name.empty() && !has_address && !results.empty() && results[0].is_register();
        if ((is_simple && is_odd) || only_calculates) instruction = guarded("_unknown", instruction.guard);
        if (op == Op::copy && sources_.size() > 4 && sources_[4].kind == Operand::Kind::constant)
            instruction.bytes = program_.constants[sources_[4].index].number.value_or(0) & 31;
        // Three sources make another instruction of min and max.
        if (instruction.row->algebra == Algebra::choice && sources_.size() > 2) instruction.lanewise = nullptr;
        emit(instruction, results, sources_);
    }

    void emit_statement(Instruction instruction, std::string_view opcode, std::span<const Group> groups) {
        if (instruction.op == Op::call) return emit_call(groups);
        if (instruction.op == Op::branch) return emit_switch(groups);
        emit_plain(instruction, opcode, groups);
    }

    void read_instruction(std::string_view token) {
        const bool is_negated = token == "@" && tokens_.accept("!");
        const auto predicate = token == "@" ? next() : std::string_view{};
        auto guard = predicate.empty() ? Operand{} : symbols_.named(predicate);
        guard.negated = is_negated;
        auto opcode = token == "@" ? next() : token;
        while (tokens_.rest().starts_with("::")) {
            tokens_.skip(2);
            opcode = {opcode.begin(), next().end()};
        }
        auto instruction = guarded(opcode, guard);
        const auto op = instruction.op;
        const bool is_branch = op == Op::branch && instruction.row->name == "bra";
        const auto groups = read_groups(is_branch);
        if (is_branch) {
            if (groups.size() != 1) throw InputError{"damaged PTX: a branch has no label"};
            emit_branch(guard, groups[0].first_word);
        } else if (op == Op::ret || (op == Op::exit && is_kernel())) {
            emit_branch(guard, "");
        } else if (guard && instruction.has(trait::ends_block)) {
            const auto jump_over = here();
            guard.negated = !guard.negated;
            emit(guarded("bra", guard), {}, {});
            emit_statement(guarded(opcode, {}), opcode, groups);
            program_.code[jump_over].target = here();
        } else {
            emit_statement(instruction, opcode, groups);
        }
        used_bytes_mask_ = 0;
        if (!linker_.keeps_statements) return;
        Statement statement{
            .guard = (is_negated ? "!" : "") + std::string{predicate}, .opcode = std::string{opcode}, .op = op};
        for (const auto& group : groups) {
            if (statement.operands.emplace_back(group.tokens).empty()) throw lacks_operand();
        }
        keep_statement(std::move(statement));
    }

    Linker& linker_;
    Program& program_ = linker_.program;
    Symbols& symbols_ = linker_.symbols;
    PtxTokens tokens_;
    Function function_;
    std::size_t parameters_ = 0;
    std::uint32_t scope_ = nowhere;
    std::uint32_t depth_ = 0;
    Bits used_bytes_mask_ = 0;                 // For the next instruction. 0 if it has none.
    std::vector<std::uint32_t> outer_scopes_;  // By scope.
    std::map<std::pair<std::uint32_t, std::string_view>, std::uint32_t> labels_;
    std::map<std::string_view, std::vector<std::string_view>> tables_;
    std::vector<Jump> jumps_;
    std::vector<std::string> preamble_;  // Of the next statement.
    std::vector<Group> groups_;
    std::vector<Operand> sources_;
};

std::optional<Listing> read_kernel(const Outline& outline, const std::string& symbol, std::span<const Parameter> layout,
                                   bool keeps_statements) {
    Listing listing{{.variables = {{Space::parameters}}, .files = outline.files}};
    Linker linker{outline, listing, keeps_statements};
    if (!linker.function_named(symbol)) return std::nullopt;
    auto& program = listing.program;
    program.parameters = *declared_kernel(outline, symbol).parameters;
    if (std::ranges::equal(layout, program.parameters, {}, &Parameter::size, &Parameter::size))
        program.parameters.assign(layout.begin(), layout.end());
    while (program.functions.size() < listing.functions.size()) {
        const auto text = outline.functions.at(listing.functions[program.functions.size()]);
        program.functions.push_back(FunctionReader{linker, text}.read());
    }
    find_used_bytes(program);
    program.beginning = program.location_of(0);
    // Numba, too, compiles Python, but it mangles its names.
    program.is_triton = program.beginning && program.beginning->file.ends_with(".py") && !symbol.starts_with("_Z");
    program.is_pallas = is_pallas_kernel(symbol);
    program.has_async_work = std::ranges::any_of(program.code, [](const auto& each) { return each.has(trait::async); });
    program.has_matrix_descriptors = std::ranges::count(program.code, Op::matrix_product, &Instruction::op) != 0;
    if (outline.version < PtxVersion{8, 5}) program.map_stride_unit = 16;
    program.has_lanes_in_step = outline.target && outline.target->capability.major < 7;
    return listing;
}

}  // namespace

std::string_view Statement::result(std::size_t index) const {
    for (const auto token : operands.empty() ? std::span<const std::string_view>{} : operands.front()) {
        if (token != "{" && token != "}" && token != "," && token != "|" && index-- == 0) return token;
    }
    throw lacks_operand();
}

Statement::Tokens& Statement::address(std::size_t skipped) {
    for (auto& tokens : operands) {
        if (tokens.size() >= 3 && tokens.front() == "[" && skipped-- == 0) return tokens;
    }
    throw lacks_operand();
}

std::string Statement::operand(std::size_t index) const {
    if (index >= operands.size()) throw lacks_operand();
    std::string result;
    for (const auto token : operands[index]) result += token;
    return result;
}

std::string Statement::action() const {
    auto result = opcode;
    for (std::size_t i = 0; i < operands.size(); ++i) result += (i == 0 ? " " : ", ") + operand(i);
    return result + ";";
}

std::optional<Listing> list_kernel(const Outline& outline, const std::string& symbol,
                                   std::span<const Parameter> layout) {
    auto listing = read_kernel(outline, symbol, layout, true);
    if (listing) find_blocks(listing->program);
    return listing;
}

std::optional<Program> parse_kernel(const Outline& outline, const std::string& symbol,
                                    std::span<const Parameter> layout) {
    auto listing = read_kernel(outline, symbol, layout, false);
    if (!listing) return std::nullopt;
    auto program = std::move(listing->program);
    const auto steering = find_dependences(program);
    find_number_kinds(program);
    build_cfg(program);
    classify_registers(program);
    study_loops(program, steering);
    assign_registers(program);
    return program;
}

}  // namespace launchcheck::ptx
