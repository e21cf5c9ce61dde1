#include "driver/core_dumps.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "model/text.h"

namespace launchcheck {
namespace {

std::string dump_path(const std::string& folder, std::string_view process) {
    return text("{}/launchcheck-{}{}", folder, process, dump_suffix);
}

}  // namespace

void arm_core_dump(const std::string& folder) {
    setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1", 1);
    setenv("CUDA_COREDUMP_FILE", dump_path(folder, "%p").c_str(), 1);
    // Never skip_abort: with it, later calls succeed and the program learns nothing of the fault.
    setenv("CUDA_COREDUMP_GENERATION_FLAGS",
           "skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory,skip_nonrelocated_elf_images",
           1);
}

void await_core_dump(const std::string& folder) {
    using namespace std::chrono_literals;
    std::this_thread::sleep_for(500ms);
    if (access(dump_path(folder, std::to_string(getpid())).c_str(), F_OK) == 0) std::this_thread::sleep_for(60s);
}

}  // namespace launchcheck
