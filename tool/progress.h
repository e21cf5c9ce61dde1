#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace launchcheck {

// One line on a terminal that says what is being done. The line appears after two seconds, and is gone at the end.
class Progress {
public:
    explicit Progress(std::string task);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void set(std::string task);

    // Prints a lasting line in its place.
    void complain(std::string_view message);

private:
    void keep_showing();
    void erase();

    std::condition_variable ending_;
    std::mutex mutex_;  // Guards the next three members, and the line on the terminal.
    std::string task_;
    bool is_shown_ = false;
    bool has_ended_ = false;
    std::thread thread_;
};

}  // namespace launchcheck
