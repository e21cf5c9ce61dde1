#pragma once

#include <string>
#include <vector>

namespace launchcheck::testing {

using Words = std::vector<std::string>;

inline const std::string tool = BUILD_FOLDER "/launchcheck";
inline const std::string library = BUILD_FOLDER "/liblaunchcheck.so";
inline const std::string preloaded = "LD_PRELOAD=" + library;
inline const std::string on_fake_driver =
    "LD_LIBRARY_PATH=" TEST_FILES "/fake/driver:" TEST_FILES "/fake/runtime:" TEST_FILES "/fake/cupti";

inline std::string program(const std::string& name) { return TEST_FILES "/programs/" + name; }
inline std::string image(const std::string& name) { return TEST_FILES "/images/" + name; }

inline Words operator+(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

struct Outcome {
    int status = 0;  // As a shell gives it: 128 + N after signal N.
    std::string out;
    std::string err;
};

// `environment` holds NAME=value, and adds to ours.
Outcome execute(const Words& command, const Words& environment = {});

// A file or folder name that is free, in a folder that goes away when the test program ends.
std::string scratch_path(const std::string& ending = "");
std::string scratch_file(const std::string& content);
std::string read_file(const std::string& path);

// The programs in on_runtimes/ whose names begin so.
Words built_on_runtimes(const std::string& prefix);

bool has_gpu();

// A setting under which no driver loads, also on a machine that has one.
std::string without_driver();

// Ends the test program so that CTest shows it as skipped, or as failed if a test has failed so far.
[[noreturn]] void skip(const std::string& reason);

inline bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }
int occurrences(const std::string& text, const std::string& part);

}  // namespace launchcheck::testing
