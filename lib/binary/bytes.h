#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "model/input_error.h"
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
            throw InputError{text("damaged or cut short: {} at offset {} should lie within {}", counted(length, "byte"),
                                  offset, counted(size(), "byte"))};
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

}  // namespace launchcheck
