#include "instrument/function_text.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "instrument/check_text.h"
#include "instrument/hoisting.h"
#include "instrument/report_text.h"
#include "instrument/statement.h"
#include "model/input.h"
#include "model/text.h"

namespace launchcheck::ptx {
namespace {

std::string_view source_of(const Rewriting& rewriting, std::uint32_t function) {
    return rewriting.outline.functions.at(rewriting.listing.functions[function]);
}

// After its "{".
const char* start_of_body(std::string_view function) {
    PtxTokens tokens{function};
    tokens.skip_past_token("{");
    return tokens.rest().data();
}

std::string table_parameter(const Plan& plan, std::string_view name) {
    return format(".param .align 8 .b8 {}[{}]", name, 8 * plan.table_words());
}

// What stands between two instructions. Source lines are left out, and shared variables move to the module, where
// every function's checks can name them.
std::string text_between(std::string_view gap, bool keeps_labels) {
    std::string ptx = "\n";
    PtxTokens tokens{gap};
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token == ".loc") {
            for (int number = 0; number < 3; ++number) tokens.next();
            while (tokens.accept(",")) {
                const bool is_caller = tokens.next() == "inlined_at";
                for (int word = 0; word < (is_caller ? 3 : 1); ++word) tokens.next();
                if (tokens.accept("+")) tokens.next();
            }
        } else if (token.starts_with('.')) {
            tokens.skip_past_token(";");
            if (token != ".shared") ptx.append(token.data(), tokens.rest().data()).append("\n");
        } else if (!tokens.accept(":")) {
            ptx.append(token).append("\n");
        } else if (keeps_labels) {
            ptx.append(token).append(":\n");
        }
    }
    return ptx;
}

class BodyWriter {
public:
    BodyWriter(const Rewriting& rewriting, std::uint32_t function) : rewriting_{rewriting}, index_{function} {
        for (auto i = function_.first; i < function_.end; ++i) {
            if (program_.code[i].op == Op::branch) targets_.insert(program_.code[i].target);
            for (const auto& source : program_.sources_of(program_.code[i])) {
                if (source.is_register()) read_.insert(source.index);
            }
            if (const auto access = plan_.accesses.find(i); access != plan_.accesses.end())
                checks_.insert(access->second.check);
        }
        for (auto i = function_.first; i < function_.end; ++i) {
            if (is_plain_loop(i)) loops_[program_.code[i].target] = i;
        }
    }

    std::string write() const {
        auto ptx = "{" + (rewriting_.has_table[index_] ? check_registers() + variable_registers() : "");
        const auto end = function_.end - 1;  // That `ret` is the parser's.
        for (auto i = function_.first; i < end; i = after(i)) {
            ptx += text_between(gap_before(i), true);
            const auto loop = loops_.find(i);
            const auto label = format("launchcheck_loop{}", i);
            const auto hoisted = loop == loops_.end()
                                     ? std::nullopt
                                     : hoist_checks(listing_, plan_, i, loop->second, label + "_checked");
            if (!hoisted) {
                ptx += statement(i);
                continue;
            }
            const auto unchecked = copy_of_loop(i, label, hoisted->accesses, "");
            const auto checked = copy_of_loop(i, label + "_checked", {}, ".pragma \"nounroll\";\n");
            ptx += format("{0}{1}bra {3}_end;\n{2}{3}_end:\n", hoisted->test, unchecked, checked, label);
            i = loop->second;
        }
        const auto last_gap = gap_before(end);
        return ptx + text_between(last_gap.substr(0, last_gap.size() - 1), true) + (falls_off() ? report("") : "") +
               "}\n";
    }

private:
    std::string_view text_of(std::uint32_t instruction) const { return listing_.statements[instruction].text; }

    // The first instruction of the next statement.
    std::uint32_t after(std::uint32_t instruction) const {
        auto next = instruction + 1;
        while (text_of(next).data() == text_of(instruction).data()) ++next;
        return next;
    }

    std::string_view gap_before(std::uint32_t instruction) const {
        const auto source = source_of(rewriting_, index_);
        return {instruction == function_.first ? start_of_body(source) : text_of(instruction - 1).end(),
                instruction == function_.end - 1 ? source.end() : text_of(instruction).begin()};
    }

    bool is_return(std::uint32_t instruction) const {
        const auto& code = program_.code[instruction];
        if (code.op != Op::branch) return code.op == Op::ret;
        return !code.guard && code.target == function_.end - 1;
    }

    bool falls_off() const {
        const auto end = function_.end - 1;
        return end == function_.first || !is_return(end - 1) || gap_before(end).find(':') != std::string_view::npos;
    }

    // For a branch back. nvcc marks the rest of an unrolled loop, which has too few iterations to gain anything.
    bool is_plain_loop(std::uint32_t last) const {
        const auto& branch = program_.code[last];
        const auto first = branch.target;
        if (branch.op != Op::branch || !branch.guard || first >= last || checks_.empty()) return false;
        const auto inner = targets_.upper_bound(first);
        return (inner == targets_.end() || *inner > last) && !listing_.statements[first].is_nested &&
               !listing_.statements[last].is_nested && gap_before(first).find("nounroll") == std::string_view::npos;
    }

    std::string copy_of_loop(std::uint32_t first, const std::string& label, const std::set<std::uint32_t>& unchecked,
                             std::string_view pragma) const {
        const auto last = loops_.at(first);
        auto ptx = format("{}:\n{}", label, pragma);
        for (auto i = first; i < last; i = after(i))
            ptx += statement(i, !unchecked.contains(i)) + text_between(gap_before(after(i)), false);
        return ptx + format("@{} bra {};\n", StatementText{text_of(last)}.guard, label);
    }

    // They lie in the kernel's own module. A register of the same name holds the address of each.
    std::string variable_registers() const {
        std::string ptx;
        for (std::size_t i = 0; i < plan_.variables.size(); ++i) {
            const auto& symbol = plan_.origins[plan_.variables[i]].variable->symbol;
            if (source_of(rewriting_, index_).find(symbol) != std::string_view::npos)
                ptx +=
                    format("\n.reg .b64 {0};\nld.param.u64 {0}, {1};", symbol, table_word(Plan::place_of_variable(i)));
        }
        return ptx;
    }

    std::string report(std::string_view guard) const {
        return checks_.empty() ? "" : report_text(plan_, checks_, guard);
    }

    std::string call_with_table(StatementText call) const {
        constexpr std::string_view passed = "launchcheck_passed";
        auto ptx = format("{{\n{};", table_parameter(plan_, passed));
        for (std::size_t word = 0; word < plan_.table_words(); ++word)
            ptx += format("\nld.param.u64 %lc_base64, {};\nst.param.u64 [{}+{}], %lc_base64;", table_word(word), passed,
                          8 * word);
        if (call.operands.back().front() != "(") call.operands.push_back({"(", ")"});
        auto& arguments = call.operands.back();
        if (arguments.size() > 2) arguments.insert(arguments.end() - 1, ",");
        arguments.insert(arguments.end() - 1, passed);
        return format("{}\n{}\n}}", ptx, call.whole());
    }

    // Seen from another module, the kernel's constant memory is global memory.
    static void leave_constant_memory(StatementText& statement) {
        auto& opcode = statement.opcode;
        if (opcode.starts_with("isspacep.const")) throw InputError{"it asks whether an address is in constant memory"};
        opcode = replaced(opcode, ".const", opcode.starts_with("ld.const") ? ".global.nc" : ".global");
    }

    // The compiler does this by itself only in a kernel with no fence, and an instrumented kernel has those of its
    // report.
    void drop_unused_result(const Instruction& code, StatementText& statement) const {
        if (!statement.opcode.starts_with("atom") || has_fence_ || code.results != 1 ||
            contains_any(statement.opcode, {".cas", ".exch", ".acq"}) ||
            read_.contains(program_.results_of(code)[0].index))
            return;
        statement.opcode.replace(0, 4, "red");
        statement.operands.erase(statement.operands.begin());
    }

    void refuse_function_addresses(const StatementText& statement) const {
        if (statement.opcode.starts_with("mov") && rewriting_.outline.functions.contains(statement.operand(1)))
            throw InputError{"it takes the address of a function"};
    }

    std::string statement(std::uint32_t first, bool is_checked = true) const {
        const auto& code = program_.code[after(first) - 1];
        StatementText statement{text_of(first)};
        const auto& opcode = statement.opcode;
        leave_constant_memory(statement);
        drop_unused_result(code, statement);
        refuse_function_addresses(statement);
        if (is_checked && plan_.accesses.contains(first)) return checked_statement(program_, plan_, first, statement);
        if (code.op == Op::call && rewriting_.has_table[code.target]) return call_with_table(statement);
        if (opcode.starts_with("ret") || opcode == "exit" || (code.op == Op::trap && !opcode.starts_with("brx")))
            return report(statement.guard) + statement.whole();
        // A thread that leaves early must not wait there for those that still have a barrier to pass.
        if (opcode.starts_with("bra") && index_ == 0 && !checks_.empty() && is_return(code.target)) {
            return format("setp.eq.u32 %lc_if, %lc_access, 0;\n{}@%lc_if ret;\n{}",
                          code.guard ? format("and.pred %lc_if, %lc_if, {};\n", statement.guard) : "",
                          statement.whole());
        }
        return statement.whole();
    }

    const Rewriting& rewriting_;
    const Listing& listing_ = rewriting_.listing;
    const Program& program_ = listing_.program;
    const Plan& plan_ = rewriting_.plan;
    const std::uint32_t index_;
    const Function& function_ = program_.functions[index_];
    const bool has_fence_ = std::ranges::count(program_.code, Op::fence, &Instruction::op) > 0;
    std::unordered_set<std::uint32_t> read_;  // Registers.
    std::set<std::uint32_t> targets_;
    std::set<std::uint32_t> checks_;
    std::map<std::uint32_t, std::uint32_t> loops_;  // The last instruction of each, by its first.
};

}  // namespace

std::string head_text(const Rewriting& rewriting, std::uint32_t function) {
    const auto source = source_of(rewriting, function);
    const std::string_view head{source.data(), start_of_body(source) - 1};
    if (!rewriting.has_table[function]) return std::string{head};
    PtxTokens tokens{head};
    if (tokens.accept("(")) tokens.skip_past_token(")");
    tokens.next();
    const bool has_list = tokens.accept("(");
    const bool has_parameters = has_list && !tokens.accept(")");
    if (has_parameters) tokens.skip_past_token(")");
    const std::string_view before{head.data(), tokens.rest().data() - (has_list ? 1 : 0)};
    return format("{}{}{}) {}", before,
                  has_parameters ? ", "
                  : has_list     ? ""
                                 : "(",
                  table_parameter(rewriting.plan, table_name), tokens.rest());
}

std::string body_text(const Rewriting& rewriting, std::uint32_t function) {
    return BodyWriter{rewriting, function}.write();
}

}  // namespace launchcheck::ptx
