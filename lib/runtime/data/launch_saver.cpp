#include "runtime/data/launch_saver.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "dryrun/saved_launch.h"
#include "model/input.h"
#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

// Only its owner may read the file, since it holds the program's data. Throws std::system_error.
std::string write_new_file(const std::string& folder, const std::string& symbol, const std::string& bytes) {
    constexpr std::string_view suffix = ".launch";
    constexpr std::size_t longest_name = 64;
    std::string name{base_name(demangled(symbol))};
    std::ranges::replace_if(
        name, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
    std::filesystem::create_directories(folder);
    auto path = format("{}/{}-XXXXXX{}", folder, name.substr(0, longest_name), suffix);
    const int descriptor = mkostemps(path.data(), suffix.size(), O_CLOEXEC);
    auto* const file = descriptor < 0 ? nullptr : fdopen(descriptor, "w");
    const bool is_written = file && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
    if (file && std::fclose(file) == 0 && is_written) return path;
    const std::error_code error{errno, std::generic_category()};
    if (descriptor >= 0) unlink(path.c_str());
    throw std::system_error{error, folder};
}

}  // namespace

void LaunchSaver::save(const Snapshot& snapshot, std::vector<Finding>& findings) {
    constexpr int most_files = 100;  // A file may have tens of megabytes.
    if (folder_.empty() || !snapshot.code->program) return;
    const auto before = saved_.size();
    for (const auto& each : findings) saved_.emplace(snapshot.kernel.symbol, each.rule, each.message);
    if (saved_.size() == before) return;
    std::string note;
    try {
        if (++files_ > most_files) throw InputError{format("a process saves at most {}", most_files)};
        note = format("The launch is saved. To judge it again: launchcheck check --launch {}",
                      write_new_file(folder_, snapshot.kernel.symbol, to_saved_launch(snapshot)));
    } catch (const std::runtime_error& error) {
        note = format("The launch was not saved: {}.", error.what());
    }
    for (auto& each : findings) each.notes.push_back(note);
}

}  // namespace launchcheck
