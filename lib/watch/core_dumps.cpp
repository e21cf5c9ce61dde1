#include "watch/core_dumps.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>

#include "report/choices.h"

namespace launchcheck {
namespace {

// The driver puts the process id in place of %p.
std::string dump_path(std::string_view process) {
    const char* records = std::getenv(variable::records);
    return text("{}/launchcheck-{}{}", records && *records ? records : ".", process, dump_suffix);
}

}  // namespace

void arm_core_dump_if_asked() {
    const char* asked = std::getenv(variable::faults);
    if (!asked || std::string_view{asked} != word_for(Faults::dump)) return;
    setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1", 1);
    setenv("CUDA_COREDUMP_FILE", dump_path("%p").c_str(), 1);
    // Never skip_abort: with it, later calls succeed and the program learns nothing of the fault.
    setenv("CUDA_COREDUMP_GENERATION_FLAGS",
           "skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory,skip_nonrelocated_elf_images",
           1);
}

void await_core_dump() {
    using namespace std::chrono_literals;
    std::this_thread::sleep_for(500ms);
    if (access(dump_path(std::to_string(getpid())).c_str(), F_OK) == 0) std::this_thread::sleep_for(60s);
}

}  // namespace launchcheck
