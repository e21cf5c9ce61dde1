#pragma once

#include <mutex>
#include <set>

#include "watch/step.h"

namespace launchcheck {

// Reports the calls that break a stream capture, once for each capture, and the launches that escape one.
class CaptureCheck : public Step {
public:
    explicit CaptureCheck(const Step& step) : Step{step} {}

    void on(const event::Failure& failure);
    void on(const event::CaptureEndFailed& failed);
    void on(const event::LaunchAccepted& accepted) const;

private:
    void report_broken(const Capture& capture, const event::Failure& failure);

    std::mutex mutex_;
    std::set<Moment> reported_;  // The latest captures, by their births.
};

// Explains the errors that only follow from a broken capture. CaptureCheck reports what broke it.
struct CaptureErrors : Step {
    bool on(const event::Failure& failure) const;
    bool on(const event::CaptureEndFailed& failed) const;
};

}  // namespace launchcheck
