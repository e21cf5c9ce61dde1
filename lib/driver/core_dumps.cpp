#include "driver/core_dumps.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "model/text.h"
#include "process/output.h"

namespace launchcheck {
namespace {

constexpr std::chrono::seconds longest_dump{60};  // The driver ends the process once it is done, or else it has failed.

std::string dump_path(const std::string& folder, std::string_view process) {
    return format("{}/launchcheck-{}{}", folder, process, dump_suffix);
}

std::string pipe_path(std::string_view process) {
    return format("{}/launchcheck-{}.pipe", std::filesystem::temp_directory_path().string(), process);
}

}  // namespace

void arm_core_dump(const std::string& folder, bool on_request) {
    if (on_request) {
        setenv("CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "1", 1);
        setenv("CUDA_COREDUMP_PIPE", pipe_path("%p").c_str(), 1);
    }
    setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1", 1);
    setenv("CUDA_COREDUMP_FILE", dump_path(folder, "%p").c_str(), 1);
    // Never skip_abort: with it, later calls succeed and the program learns nothing of the fault.
    setenv("CUDA_COREDUMP_GENERATION_FLAGS",
           "skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory,skip_nonrelocated_elf_images",
           1);
}

void await_core_dump(const std::string& folder) {
    std::this_thread::sleep_for(std::chrono::milliseconds{500});  // Time for the driver to create the file.
    if (access(dump_path(folder, std::to_string(getpid())).c_str(), F_OK) == 0)
        std::this_thread::sleep_for(longest_dump);
}

void remove_core_dump_pipe() { unlink(pipe_path(std::to_string(getpid())).c_str()); }

void request_core_dump() {
    const Descriptor pipe{open(pipe_path(std::to_string(getpid())).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)};
    remove_core_dump_pipe();
    if (write_all(pipe.get(), "1")) std::this_thread::sleep_for(longest_dump);
}

}  // namespace launchcheck
