#pragma once

#include <functional>
#include <string>

#include "binary/bytes.h"

namespace launchcheck {

struct FileSearch {
    // `is_named` is for the path that was given. An InputError from this goes to `on_error`, and the search goes on.
    std::function<void(const std::string& name, const MappedFile& file, bool is_named)> on_file;
    std::function<void(const std::string& name, const InputError& error)> on_error;
    // For a file in a folder or a wheel that may hold code, but not in a form that we read.
    std::function<void(const std::string& name, std::string_view why)> on_unread;

    // A file, or each file that may hold CUDA code in a wheel, or in a folder and its wheels.
    void visit(const std::string& path, bool is_named = true) const;

private:
    void visit_folder(const std::string& folder) const;
    void visit_wheel(const std::string& path, Bytes wheel) const;
};

}  // namespace launchcheck
