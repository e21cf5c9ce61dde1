#include "ptx/control_flow.h"

#include <algorithm>
#include <utility>

#include "model/input.h"
#include "ptx/instruction_table.h"

namespace launchcheck::ptx {
namespace {

using Indices = std::vector<std::uint32_t>;
using Edges = std::vector<Indices>;

std::vector<BasicBlock> cut_into_blocks(const Program& program, const Function& function) {
    Indices block_at(function.end - function.first + 1, nowhere);
    block_at[0] = 0;
    for (auto i = function.first; i < function.end; ++i) {
        const auto& instruction = program.code[i];
        if (instruction.has(trait::ends_block)) block_at[i + 1 - function.first] = 0;
        if (instruction.op == Op::branch) block_at[instruction.target - function.first] = 0;
    }
    std::vector<BasicBlock> blocks;
    for (auto i = function.first; i < function.end; ++i) {
        if (block_at[i - function.first] != nowhere) blocks.push_back({i});
        block_at[i - function.first] = to_dimension(blocks.size() - 1);
        blocks.back().end = i + 1;
    }
    for (auto& block : blocks) {
        const auto& last = program.code[block.end - 1];
        if (last.op != Op::ret && last.op != Op::exit && last.op != Op::trap)
            block.next = block_at[block.end - function.first];
        if (last.op != Op::branch) continue;
        auto& link = last.guard ? block.taken : block.next;
        link = block_at[last.target - function.first];
    }
    return blocks;
}

// A depth-first walk. A node descends from another if it was entered later and left earlier.
struct Traversal {
    Indices entered;
    Indices left;
    Indices postorder;

    Traversal(const Edges& edges, std::uint32_t root) : entered(edges.size(), nowhere), left(edges.size(), nowhere) {
        std::uint32_t count = 0;
        entered[root] = count++;
        for (std::vector<std::pair<std::uint32_t, std::size_t>> stack{{root, 0}}; !stack.empty();) {
            const auto [node, edge] = stack.back();
            if (stack.back().second++ == edges[node].size()) {
                left[node] = to_dimension(postorder.size());
                postorder.push_back(node);
                stack.pop_back();
            } else if (const auto next = edges[node][edge]; entered[next] == nowhere) {
                entered[next] = count++;
                stack.emplace_back(next, 0);
            }
        }
    }

    bool descends(std::uint32_t node, std::uint32_t from) const {
        return entered[node] != nowhere && entered[node] >= entered[from] && left[node] <= left[from];
    }
};

// One function's blocks, with a last node for its end.
struct Graph {
    Edges successors;
    Edges predecessors;

    Graph(const Program& program, const std::vector<BasicBlock>& blocks)
        : successors(blocks.size() + 1), predecessors(blocks.size() + 1) {
        for (std::uint32_t i = 0; i < blocks.size(); ++i) {
            const bool ends = blocks[i].next == nowhere && program.code[blocks[i].end - 1].op != Op::trap;
            for (const auto next : {blocks[i].taken, ends ? end() : blocks[i].next}) {
                if (next == nowhere) continue;
                successors[i].push_back(next);
                predecessors[next].push_back(i);
            }
        }
    }

    std::uint32_t end() const { return to_dimension(successors.size() - 1); }
};

// The immediate post-dominators, by the method of Cooper, Harvey and Kennedy.
Indices joins_in(const Graph& graph) {
    const Traversal walk{graph.predecessors, graph.end()};
    Indices joins(graph.successors.size(), nowhere);
    joins[graph.end()] = graph.end();
    const auto common = [&](std::uint32_t a, std::uint32_t b) {
        while (a != b) {
            auto& lower = walk.left[a] < walk.left[b] ? a : b;
            lower = joins[lower];
        }
        return a;
    };
    for (bool has_changed = true; std::exchange(has_changed, false);) {
        for (auto node = walk.postorder.rbegin() + 1; node != walk.postorder.rend(); ++node) {
            auto join = nowhere;
            for (const auto next : graph.successors[*node]) {
                if (joins[next] != nowhere) join = join == nowhere ? next : common(join, next);
            }
            if (std::exchange(joins[*node], join) != join) has_changed = true;
        }
    }
    return joins;
}

// Each block's innermost loop, by that loop's header. A header itself has the loop around its own.
struct Nest {
    Indices header_of;
    std::vector<bool> is_header;

    Nest(const Graph& graph, const Traversal& walk)
        : header_of(graph.successors.size(), nowhere), is_header(header_of.size()) {
        for (const auto header : walk.postorder) {
            Indices open;
            const auto add_predecessors = [&](std::uint32_t node) {
                for (const auto before : graph.predecessors[node]) {
                    if (walk.descends(before, header)) open.push_back(before);
                }
            };
            add_predecessors(header);
            is_header[header] = !open.empty();
            while (!open.empty()) {
                const auto node = outermost(open.back());
                open.pop_back();
                if (node == header) continue;
                header_of[node] = header;
                add_predecessors(node);
            }
        }
    }

    std::uint32_t outermost(std::uint32_t node) const {
        constexpr int deepest = 64;  // Bounds the recursion that places the loops.
        for (int depth = 0; header_of[node] != nowhere; ++depth) {
            if (depth == deepest) throw InputError{"the kernel's loops are nested too deeply"};
            node = header_of[node];
        }
        return node;
    }
};

class Layout {
public:
    Layout(Program& program, std::vector<BasicBlock> blocks) : program_{program}, blocks_{std::move(blocks)} {
        std::for_each(walk_.postorder.rbegin(), walk_.postorder.rend(), [&](auto node) {
            if (node == graph_.end()) return;
            nest_.outermost(node);
            members_[std::min(nest_.header_of[node], graph_.end())].push_back(node);
        });
    }

    // Adds the blocks to the program, and their instructions to `code`.
    void append(std::vector<Instruction>& code) {
        const auto first_block = program_.blocks.size();
        const auto first_loop = program_.loops.size();
        const auto joins = joins_in(graph_);
        for (const auto node : walk_.postorder) {
            if (node == graph_.end()) continue;
            blocks_[node].join = joins[node];
            blocks_[node].is_doomed = std::ranges::all_of(
                graph_.successors[node], [&](auto next) { return next != graph_.end() && blocks_[next].is_doomed; });
        }
        place_members(graph_.end(), nowhere);
        for (auto& block : std::span{program_.blocks}.subspan(first_block)) {
            for (auto* link : {&block.next, &block.taken, &block.join})
                *link = *link == nowhere ? nowhere : places_[*link];
            const auto instructions = program_.code_of(block);
            block.first = to_dimension(code.size());
            std::ranges::copy_if(instructions, std::back_inserter(code), [](const Instruction& each) {
                return each.op != Op::nothing && (each.op != Op::branch || each.guard);
            });
            // Others name a block's place by its last instruction, so one must be left.
            if (code.size() == block.first) code.emplace_back(nothing_).location = instructions.back().location;
            block.end = to_dimension(code.size());
        }
        for (auto& loop : std::span{program_.loops}.subspan(first_loop)) {
            for (loop.join = loop.header; loop.holds(loop.join);) loop.join = program_.blocks[loop.join].join;
            const auto stays_in_it = [&](const BasicBlock& block) {
                const auto op = code[block.end - 1].op;
                return loop.holds(block.next) && (block.taken == nowhere || loop.holds(block.taken)) &&
                       op != Op::call && op != Op::unseen_call;
            };
            loop.is_endless = std::ranges::all_of(
                std::span{program_.blocks}.subspan(loop.header, loop.end - loop.header), stays_in_it);
        }
    }

private:
    void place(std::uint32_t node, std::uint32_t loop) {
        places_[node] = to_dimension(program_.blocks.size());
        program_.blocks.emplace_back(blocks_[node]).loop = loop;
    }

    void place_members(std::uint32_t header, std::uint32_t loop) {
        for (const auto node : members_[header]) {
            if (!nest_.is_header[node]) {
                place(node, loop);
                continue;
            }
            const auto inner = to_dimension(program_.loops.size());
            program_.loops.push_back({.header = to_dimension(program_.blocks.size()), .parent = loop});
            place(node, inner);
            place_members(node, inner);
            program_.loops[inner].end = to_dimension(program_.blocks.size());
        }
    }

    const Instruction nothing_ = decode("_nothing");
    Program& program_;
    std::vector<BasicBlock> blocks_;
    const Graph graph_{program_, blocks_};
    const Traversal walk_{graph_.successors, 0};
    const Nest nest_{graph_, walk_};
    Edges members_{graph_.successors.size()};  // Of each header's loop. The end has those of no loop.
    Indices places_ = Indices(graph_.successors.size(), nowhere);
};

}  // namespace

void build_cfg(Program& program) {
    std::vector<Instruction> code;
    code.reserve(program.code.size());
    for (auto& function : program.functions) {
        Layout layout{program, cut_into_blocks(program, function)};
        function.entry = to_dimension(program.blocks.size());
        function.first = to_dimension(code.size());
        layout.append(code);
        function.end = to_dimension(code.size());
    }
    program.code = std::move(code);
}

void find_blocks(Program& program) {
    for (const auto& function : program.functions) {
        auto blocks = cut_into_blocks(program, function);
        const auto joins = joins_in(Graph{program, blocks});
        const auto first = to_dimension(program.blocks.size());
        for (std::size_t i = 0; i < blocks.size(); ++i) {
            blocks[i].join = joins[i];
            for (auto* link : {&blocks[i].next, &blocks[i].taken, &blocks[i].join})
                *link = *link < blocks.size() ? first + *link : nowhere;
            program.blocks.push_back(blocks[i]);
        }
    }
}

std::vector<std::uint32_t> blocks_after(const Program& program, std::uint32_t from, std::uint32_t until) {
    std::vector<bool> is_seen(program.blocks.size());
    Indices found;
    const auto add_successors = [&](const BasicBlock& block) {
        for (const auto next : {block.next, block.taken}) {
            if (next == nowhere || next == until || is_seen[next]) continue;
            is_seen[next] = true;
            found.push_back(next);
        }
    };
    add_successors(program.blocks[from]);
    for (std::size_t done = 0; done != found.size();) add_successors(program.blocks[found[done++]]);
    std::ranges::sort(found);
    return found;
}

std::uint32_t block_of(const Program& program, std::uint32_t instruction) {
    return to_dimension(std::ranges::upper_bound(program.blocks, instruction, {}, &BasicBlock::end) -
                        program.blocks.begin());
}

// Takes away the functions that nothing calls, until only cycles and their callees are left.
std::optional<Indices> callers_first(const Program& program) {
    Indices callers(program.functions.size());
    for (const auto& instruction : program.code) {
        if (instruction.op == Op::call) ++callers[instruction.target];
    }
    Indices taken;
    for (std::uint32_t i = 0; i < callers.size(); ++i) {
        if (callers[i] == 0) taken.push_back(i);
    }
    for (std::size_t i = 0; i < taken.size(); ++i) {
        for (const auto& instruction : code_of(program, program.functions[taken[i]])) {
            if (instruction.op == Op::call && --callers[instruction.target] == 0) taken.push_back(instruction.target);
        }
    }
    return taken.size() == callers.size() ? std::optional{taken} : std::nullopt;
}

}  // namespace launchcheck::ptx
