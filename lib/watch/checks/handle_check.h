#pragma once

#include <optional>

#include "watch/step.h"

namespace launchcheck {

// Explains calls with a bad kernel, stream or context. One that the driver may crash on is reported before the call.
class HandleCheck : public Step {
public:
    explicit HandleCheck(const Step& step) : Step{step} {}

    bool on(const event::Launching& launching) const;
    bool on(const event::Replaying& replaying) const { return on(event::UsingStream{replaying.attempt.call.stream}); }
    bool on(const event::UsingStream& use) const;
    bool on(const event::LaunchRefused& refused) const;

private:
    bool explain(const LaunchCall& call, HandleFacts facts, std::optional<CudaError> error) const;
};

}  // namespace launchcheck
