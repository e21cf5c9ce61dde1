#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <string>
#include <string_view>
#include <type_traits>

#include "model/input.h"
#include "model/text.h"

namespace launchcheck {

// The one view through which bytes from outside are read. Reading past its end throws InputError.
class Bytes {
public:
    Bytes() = default;
    explicit Bytes(std::string_view data) : data_{data} {}

    std::uint64_t size() const { return data_.size(); }
    std::string_view view() const { return data_; }

    Bytes slice(std::uint64_t offset, std::uint64_t length) const {
        if (offset > size() || length > size() - offset) {
            throw InputError{format("damaged or cut short: {} at offset {} should lie within {}",
                                    counted(length, "byte"), offset, counted(size(), "byte"))};
        }
        return Bytes{data_.substr(offset, length)};
    }

    Bytes from(std::uint64_t offset) const { return slice(offset, offset > size() ? 0 : size() - offset); }

    template <class Value>
    Value read(std::uint64_t offset) const {
        static_assert(std::is_trivially_copyable_v<Value>);
        Value value;
        std::memcpy(&value, slice(offset, sizeof value).data_.data(), sizeof value);
        return value;
    }

    std::string_view string_at(std::uint64_t offset) const {
        const auto rest = from(offset).data_;
        return rest.substr(0, rest.find('\0'));
    }

private:
    std::string_view data_;
};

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
