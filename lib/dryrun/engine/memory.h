#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <vector>

#include "dryrun/engine/value.h"

namespace launchcheck::ptx {

// The contents of one block's shared memory. An element has up to 8 bytes.
class SharedMemory {
public:
    // As a lane's. They are bits, so that those of an element's bytes can be joined.
    enum State : std::uint8_t { unwritten = 1, known = 2, fingerprint = 4, tainted = 8, unknown = 16 };

    struct Element {
        Bits bits = 0;
        State state = unknown;
    };

    void reset(std::uint32_t size) {
        bytes_.resize(size + sizeof(Bits));
        states_.assign(bytes_.size(), unwritten);
        is_all_unknown_ = false;
    }

    Bits bits_of(std::size_t at, unsigned size) const { return word_at(bytes_, at) & mask_of(size); }

    State state_of(std::size_t at, unsigned size) const {
        auto states = word_at(states_, at) & mask_of(size);
        for (const unsigned shift : {32, 16, 8}) states |= states >> shift;
        const auto all = static_cast<State>(states);
        const bool is_mixed = (all & (all - 1)) != 0;
        return all == (known | fingerprint)                            ? fingerprint
               : is_mixed || (all == tainted && !fits_taint(at, size)) ? unknown
                                                                       : all;
    }

    // Gives each lane the bits at its offset from `start`. Returns whether all of their elements are in the same state.
    bool gather(std::size_t start, const std::array<std::int64_t, warp_size>& offsets, Lanes lanes, unsigned size,
                std::array<Bits, warp_size>& bits) const {
        const auto mask = mask_of(size);
        const auto first = word_at(states_, start + offsets[first_of(lanes)]);
        Bits differences = 0;
        std::size_t places = 0;
        for_each_lane(lanes, [&](unsigned lane) {
            const auto at = start + offsets[lane];
            bits[lane] = word_at(bytes_, at) & mask;
            differences |= word_at(states_, at) ^ first;
            places |= at;
        });
        return (differences & mask) == 0 && ((first & tainted) == 0 || fits_taint(places, size));
    }

    // Each half of a tainted element keeps the taint's number.
    void store(std::size_t at, unsigned size, Element element) {
        if (element.state == tainted)
            element = {(element.bits & 0xffff) * 0x0001000100010001, fits_taint(at, size) ? tainted : unknown};
        if (element.state != unknown) is_all_unknown_ = false;
        put(bytes_, at, mask_of(size), element.bits);
        put(states_, at, mask_of(size), element.state * Bits{0x0101010101010101});
    }

    void forget(std::size_t at, std::size_t size) {
        if (!is_all_unknown_) std::memset(&states_[at], unknown, size);
    }

    // Returns how many bytes that took.
    std::size_t forget_all() {
        if (is_all_unknown_) return 0;
        forget(0, states_.size());
        is_all_unknown_ = true;
        return states_.size();
    }

private:
    // A taint's number has two bytes, and at an odd place they would come back exchanged.
    static bool fits_taint(std::size_t at, unsigned size) { return (at | size) % 2 == 0; }

    static Bits mask_of(unsigned size) { return ~Bits{0} >> (64 - 8 * size); }

    static Bits word_at(const std::vector<std::uint8_t>& bytes, std::size_t at) {
        Bits word = 0;
        std::memcpy(&word, &bytes[at], sizeof word);
        return word;
    }

    static void put(std::vector<std::uint8_t>& bytes, std::size_t at, Bits mask, Bits bits) {
        const auto word = (word_at(bytes, at) & ~mask) | (bits & mask);
        std::memcpy(&bytes[at], &word, sizeof word);
    }

    std::vector<std::uint8_t> bytes_;
    std::vector<std::uint8_t> states_;
    bool is_all_unknown_ = false;
};

// The local memory of a warp's threads, and the arguments of their calls. It keeps whole values, so that a pointer
// stays one. What it does not hold is unknown.
class PrivateMemory {
public:
    void load(Bits address, unsigned size, Lanes lanes, Value& into) const;
    void store(Bits address, unsigned size, Lanes lanes, const Value& value);

    // Returns how many values it looked at.
    std::size_t forget(Lanes lanes, Bits first = 0, Bits end = ~Bits{0});
    void clear() { cells_.clear(); }

private:
    struct Cell {
        unsigned size = 0;
        Value value;
    };

    Value pieced_together(Bits address, unsigned size, Lanes lanes) const;

    std::map<Bits, Cell> cells_;
};

}  // namespace launchcheck::ptx
