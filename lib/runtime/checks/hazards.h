// Mistakes between launches. Each copy, set, launch and replay is held against the map of accesses, and then added to
// it. The races have a class of their own. Here are the reads of global memory that nothing has written:
// uninitialized-read, or grid-too-small if a larger grid would have written it. It is for the log's reader alone.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/checks/patched_hazards.h"

namespace launchcheck {

class Hazards : Check {
public:
    Hazards(const Check& check, LogHistory& history) : Check{check}, history_{history}, races_{check, history} {}

    void on_transfer(const record::Transfer& transfer, Position at, bool is_staged);
    // For a free in stream order.
    void on_free(const record::Freed& freed, Position at);
    void on_launch(Work& work);
    // For a graph that neither signals nor waits. `has_copies` says that it has copies or sets beside its kernels.
    void on_replay(const void* executable, Position at, const Trace* trace, bool has_copies);
    // For work that may write anywhere, and order anything by flags.
    void on_unknown_work(Position at);

    // These two look only for races. The first is true if it has found one.
    bool compare_launch(Work& work);
    void compare_replay(const void* executable, Position at, const Trace* trace);

    void graph_changed(const void* executable, const Device& device);
    void graph_ended(const void* executable) { graphs_.erase(executable); }

    void judge_patched() { patched_.judge(); }
    StreamRaces& races() { return races_; }

private:
    struct Graph {
        std::vector<Work> nodes;
        bool may_use_flags = false;
        bool has_run = false;
    };

    bool compare(const Work& work);
    bool compare_node(Work& node, Position at, const Trace* trace);
    // `graph` has the nodes that run with the work, if it is one of them.
    void judge_reads(const Work& work, std::span<const Work> graph = {});
    bool reads_undone(const Work& work);
    bool reads_unwritten(const Work& work, const AccessRange& range, std::span<const Work> graph);
    void add_writes(const Work& work);

    LogHistory& history_;
    StreamRaces races_;
    PatchedHazards patched_{*this, history_, races_};
    RecentDigests<13> settled_;  // Launches that can change nothing more about which bytes are written.
    std::unordered_map<const void*, Graph> graphs_;
};

}  // namespace launchcheck
