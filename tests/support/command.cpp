#include "support/command.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace launchcheck::testing {
namespace {

struct Scratch {
    std::string folder = std::filesystem::temp_directory_path() / "launchcheck-test-XXXXXX";
    int files = 0;

    Scratch() {
        if (!mkdtemp(folder.data())) std::abort();
    }
    ~Scratch() { std::filesystem::remove_all(folder); }
};

[[noreturn]] void become(Words command, Words environment, const std::string& out, const std::string& err) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(open(out.c_str(), O_WRONLY), STDOUT_FILENO);
    dup2(open(err.c_str(), O_WRONLY | O_APPEND), STDERR_FILENO);
    for (auto& setting : environment) putenv(setting.data());
    std::vector<char*> arguments;
    for (auto& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    execvp(arguments[0], arguments.data());
    _exit(127);
}

}  // namespace

std::string scratch_path(const std::string& ending) {
    static Scratch scratch;
    return scratch.folder + "/" + std::to_string(++scratch.files) + ending;
}

std::string scratch_file(const std::string& content) {
    auto path = scratch_path();
    std::ofstream{path} << content;
    return path;
}

std::string read_file(const std::string& path) {
    std::ostringstream content;
    content << std::ifstream{path}.rdbuf();
    return content.str();
}

Outcome execute(const Words& command, const Words& environment) {
    const auto out = scratch_file("");
    const auto err = scratch_file("");
    const auto child = fork();
    if (child == 0) become(command, environment, out, err);
    int status = 0;
    waitpid(child, &status, 0);
    return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), read_file(out), read_file(err)};
}

Words built_on_runtimes(const std::string& prefix) {
    Words paths;
    for (const auto& file : std::filesystem::directory_iterator{TEST_FILES "/on_runtimes"}) {
        if (file.path().filename().string().starts_with(prefix)) paths.push_back(file.path());
    }
    if (paths.empty()) throw std::runtime_error{"the programs for a GPU are not built; run tests/on-gpu"};
    std::ranges::sort(paths);
    return paths;
}

bool has_gpu() { return execute({program("demo")}).status == 0; }

// The loader stops at a file of the right name that it cannot use.
std::string without_driver() {
    const auto folder = scratch_path();
    std::filesystem::create_directory(folder);
    std::filesystem::copy_file(scratch_file(""), folder + "/libcuda.so.1");
    return "LD_LIBRARY_PATH=" + folder;
}

int occurrences(const std::string& text, const std::string& part) {
    int count = 0;
    for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
    return count;
}

}  // namespace launchcheck::testing
