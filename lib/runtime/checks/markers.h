#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/check.h"

namespace launchcheck {

// --faults mark. Between the launches of a sequence, which is a stream or its part in one capture, the GPU writes a
// number to host memory. Launches with no marker between them share a number.
class Markers : public Check {
public:
    explicit Markers(const Check& check) : Check{check} {}

    void on(const event::Launching& launching) { before(launching.attempt); }
    void on(const event::Replaying& replaying) { before(replaying.attempt); }
    // A marker would hold back a kernel's dependent.
    void on(const event::LaunchAccepted& accepted) {
        after(accepted.attempt, accepted.known && accepted.known->starts_dependents);
    }
    void on(const event::ReplayAccepted& accepted) { after(accepted.attempt, false); }
    void on(const event::LaunchRefused& refused) { after(refused.attempt, true); }
    void on(const event::ReplayRefused& refused) { after(refused.attempt, true); }
    void on(const event::StreamEnding& ending);
    void on(const event::ContextDestroyed& destroyed);

private:
    struct SequenceKey {
        StreamKey stream;
        std::uint64_t capture = 0;

        auto operator<=>(const SequenceKey&) const = default;
    };

    static constexpr std::size_t slots_per_context = 1 << 16;

    struct Slots {
        volatile std::uint32_t* host = nullptr;  // Never freed: logged launches point to it.
        CUdeviceptr device = 0;
        std::size_t used = 0;
    };
    struct Sequence {
        const void* context = nullptr;
        Marker marker;
        CUdeviceptr address = 0;
        bool owes_marker = false;
        int in_driver = 0;  // A marker between two threads' calls would be in no known order with their launches.
    };

    // Gives the attempt its marker, which has no slot if the sequence cannot be marked.
    void before(event::Attempt& attempt);
    // With `defer`, the next marker waits for the next launch, and is left out if that overlaps this one.
    void after(const event::Attempt& attempt, bool defer);

    SequenceKey sequence_of(const event::Attempt& attempt) const {
        return {state.key_of(attempt.call.stream), attempt.capture.id};
    }
    Slots new_slots(const LaunchCall& call);
    Sequence new_sequence(SequenceKey key, const LaunchCall& call);
    void advance(Sequence& sequence, CUstream stream);

    std::mutex mutex_;  // Guards the rest.
    std::shared_ptr<const Driver> driver_;
    std::map<const void*, Slots> slots_;
    std::map<SequenceKey, Sequence> sequences_;
};

}  // namespace launchcheck
