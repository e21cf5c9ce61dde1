#include "descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "model/text.h"

namespace launchcheck {
namespace {

using namespace std::chrono_literals;

// Empty for a process that has ended, or is another user's.
std::string file_of(pid_t process, std::string_view name) {
    std::ostringstream content;
    content << std::ifstream{format("/proc/{}/{}", process, name)}.rdbuf();
    return content.str();
}

std::string name_of(pid_t process) { return replaced(file_of(process, "comm"), "\n", ""); }

void add_children(pid_t parent, std::vector<pid_t>& processes) {
    std::error_code ended;
    for (std::filesystem::directory_iterator thread{format("/proc/{}/task", parent), ended};
         !ended && thread != end(thread); thread.increment(ended)) {
        std::ifstream children{thread->path() / "children"};
        for (pid_t child = 0; children >> child;) processes.push_back(child);
    }
}

}  // namespace

Descendants::Descendants() {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (const auto each : all()) leave_out(each);
}

std::vector<pid_t> Descendants::all() const {
    std::vector<pid_t> processes;
    add_children(getpid(), processes);
    std::erase_if(processes, [&](pid_t each) { return others_.contains(each); });
    for (std::size_t i = 0; i < processes.size(); ++i) add_children(processes[i], processes);
    return processes;
}

// Reading a process's map holds up its own calls to mmap, so its variables are asked first.
void Descendants::scan() {
    const auto began = std::chrono::steady_clock::now();
    if (began < next_scan_) return;
    const auto processor_time = std::clock();
    const auto has_library = [](const std::string& content) { return contains_any(content, {"/liblaunchcheck.so"}); };
    for (const auto each : all()) {
        if (with_library_.contains(each) || has_library(file_of(each, "environ"))) continue;
        const auto map = file_of(each, "maps");
        if (has_library(map)) {
            with_library_.insert(each);
        } else if (contains_any(map, {"/libcuda.so"})) {
            unwatched_.insert(name_of(each));
        }
    }
    static_assert(CLOCKS_PER_SEC == 1'000'000);
    next_scan_ = began + 100 * std::chrono::microseconds{std::clock() - processor_time};
}

std::vector<std::string> Descendants::blind_spots() {
    std::vector<pid_t> left;
    for (const auto deadline = std::chrono::steady_clock::now() + 1s;; std::this_thread::sleep_for(5ms)) {
        while (waitpid(-1, nullptr, WNOHANG) > 0) {
        }
        left = all();
        if (left.empty() || std::chrono::steady_clock::now() >= deadline) break;
    }
    std::vector<std::string> lines;
    lines.reserve(unwatched_.size() + 1);
    for (const auto& name : unwatched_)
        lines.push_back(
            format("{} used CUDA, but was started without our LD_PRELOAD, so its launches are not seen", name));
    if (!left.empty())
        lines.push_back(format("{} outlived the program, such as {}, so later launches there are not seen",
                               counted(left.size(), "process"), name_of(left.front())));
    return lines;
}

}  // namespace launchcheck
