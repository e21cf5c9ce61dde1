#pragma once

#include <cstddef>
#include <ctime>
#include <string>

#include "binary/bytes.h"

namespace launchcheck {

// A whole file, mapped for reading. Throws InputError with the system's reason.
class MappedFile {
public:
    explicit MappedFile(const std::string& path);
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    Bytes bytes() const { return Bytes{{static_cast<const char*>(data_), size_}}; }
    std::time_t modified_at() const { return modified_at_; }

    // Lets the pages of a part that has been read leave this process's memory. They come back if they are read again.
    void release(Bytes part) const;

private:
    void* data_ = nullptr;
    std::size_t size_ = 0;
    std::time_t modified_at_ = 0;
};

}  // namespace launchcheck
