// The means by which routes.cpp states its table.

#pragma once

#include <type_traits>

#include "watch/step.h"

namespace launchcheck {

// All of these steps see the event.
template <class... Steps>
struct EachOf {};

// These see it until one has explained it.
template <class... Steps>
struct FirstOf {};

template <class Event>
struct Route;

// One of each step. `send` is true if the event was explained.
template <class... All>
class StepSet : All... {
public:
    explicit StepSet(const Step& step) : All{step}... {}

    template <class Event, class... Steps>
    bool send(Event& event, EachOf<Steps...> /*route*/) {
        bool explained = false;
        ((explained = send_to<Steps>(event) || explained), ...);
        return explained;
    }

    template <class Event, class... Steps>
    bool send(Event& event, FirstOf<Steps...> /*route*/) {
        return (send_to<Steps>(event) || ...);
    }

private:
    template <class TheStep, class Event>
    bool send_to(Event& event) {
        if constexpr (!std::is_base_of_v<Step, TheStep>) {
            return send(event, TheStep{});
        } else if constexpr (std::is_void_v<decltype(TheStep::on(event))>) {
            TheStep::on(event);
            return false;
        } else {
            return TheStep::on(event);
        }
    }
};

}  // namespace launchcheck
