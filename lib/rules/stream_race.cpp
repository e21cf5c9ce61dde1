#include "rules/stream_race.h"

#include "model/catalogue.h"
#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

using Side = StreamRace::Side;
using Ground = StreamRace::Ground;

std::string name_of(const Side& side, std::string_view article) {
    return side.kind.empty() ? shortened(base_name(side.kernel), 40) : format("{} {}", article, side.kind);
}

std::string_view word_for(const Side& side, const std::array<std::string_view, 3>& by_kind, std::string_view other) {
    return side.access_kind ? by_kind.at(static_cast<std::size_t>(*side.access_kind)) : other;
}

std::string race_message(const StreamRace& race, std::string_view earlier) {
    const auto* unknown_action = race.ground == Ground::whole_buffer_written ? "using" : "writing";
    const auto* writes = race.later.kind == StreamRace::free_kind ? "releases" : "writes";
    const auto action = word_for(race.later, {"reads", writes, "atomically updates"}, "is given");
    if (race.ground == Ground::previous_owner)
        return format("{} {} {}, whose memory {} may still be using for an older tensor", name_of(race.later, "a"),
                      action, race.memory, earlier);
    return format("{} {} {} of {}, which {} may still be {}", name_of(race.later, "a"), action,
                  byte_range(static_cast<std::int64_t>(race.bytes.base), race.bytes.size), race.memory, earlier,
                  word_for(race.earlier, {"reading", "writing", "updating"}, unknown_action));
}

std::string ground_text(const StreamRace& race) {
    if (race.ground == Ground::previous_owner)
        return "The older tensor was freed, and the pool has handed its memory out again. The pool assumes that a "
               "tensor is used only on the stream on which it was allocated.";
    if (race.ground == Ground::only_new_tensor)
        return format(
            "We did not follow the code of {}. It counts as the writer because this tensor was allocated just before "
            "it, and is the only new one among its arguments.",
            name_of(race.earlier, "the"));
    const auto& [unread, known] =
        race.later.access_kind ? std::pair{&race.earlier, &race.later} : std::pair{&race.later, &race.earlier};
    const auto start = format("We did not follow the code of {}.", name_of(*unread, "the"));
    switch (race.ground) {
        case Ground::whole_buffer_written:
            return format("{} One of its arguments points into this buffer, and {} {} all of the buffer.", start,
                          name_of(*known, "the"), known->kind == StreamRace::free_kind ? "releases" : "writes");
        case Ground::never_waits:
            return start + " It has no griddepcontrol.wait, and one of its arguments points to these bytes.";
        case Ground::no_other_writer:
            return start +
                   " It counts as the writer because one of its arguments points to these bytes, and nothing "
                   "else has written them since they were allocated.";
        default:
            return format(
                "{} It counts as the writer because PyTorch's work on this thread goes to its stream, while {} "
                "went to the default stream.",
                start, name_of(*known, "the"));
    }
}

std::string ordering_call(const StreamRace& race) {
    if (race.ground == Ground::not_on_pytorchs_stream)
        return "Launch on PyTorch's current stream. That is at::cuda::getCurrentCUDAStream() in C++, and "
               "torch.cuda.current_stream() in Python.";
    constexpr std::array calls{"cudaEventRecord(event, first) and then cudaStreamWaitEvent(second, event)",
                               "second.wait_stream(first)", "second.wait_event(first.record())"};
    const auto* call = calls.at(static_cast<std::size_t>(race.caller));
    const auto* simpler = race.later.kind == StreamRace::free_kind       ? " Or free the buffer on the first stream."
                          : race.earlier.kind == StreamRace::staged_kind ? " Or make the copy on the second stream."
                                                                         : "";
    if (race.ground != Ground::previous_owner)
        return format("Make the second stream wait for the first. Between the two, call {}.{}", call, simpler);
    return format(
        "{} the older tensor until the first stream is done with it. If the new tensor was allocated on the "
        "first stream, call {} before its use.",
        race.caller == StreamRace::Caller::pytorch ? "Call tensor.record_stream(first) before the free, or keep"
                                                   : "Keep",
        call);
}

Finding with_both_sides(Finding finding, const StreamRace& race, const Locate& locate) {
    const auto& earlier = race.earlier;
    const auto& later = race.later;
    if (earlier.kind == StreamRace::staged_kind)
        finding.notes.emplace_back(
            "A cudaMemcpy from pageable memory may return before its bytes have reached the GPU.");
    if (race.ground != Ground::none_needed) finding.notes.push_back(ground_text(race));
    if (later.sample)
        finding.witness = {later.sample->location, later.sample->thread.block, later.sample->thread.thread};
    if (earlier.trace) {
        const auto text = !earlier.kind.empty() ? format("The earlier {} was started here.", earlier.kind)
                                                : format("The earlier launch of {} is here.", name_of(earlier, ""));
        finding.related.push_back(related_call(text, locate(earlier.trace, earlier.kernel)));
    }
    if (const auto& sample = earlier.sample; sample && sample->location)
        finding.related.push_back(
            {format("Its {} touches the bytes here.", to_text(sample->thread)), sample->location});
    if (race.freed_after)
        finding.related.push_back(
            related_call("The older tensor was freed after this work was started.", locate(race.freed_after, "")));
    return finding;
}

}  // namespace

Finding stream_race(const StreamRace& race, const Locate& locate) {
    const auto& later = race.later;
    const auto why =
        format("First {} went to {}, and then {} to {}. No event or wait orders the two.", name_of(race.earlier, "the"),
               race.earlier.stream, later.kind.empty() ? "this launch" : name_of(later, "this"), later.stream);
    return with_both_sides(
        advised(rule::stream_race, race_message(race, name_of(race.earlier, "a") + " on another stream"), why,
                ordering_call(race)),
        race, locate);
}

Finding host_race(Extent bytes, std::uint64_t changed, std::string_view stream, StreamRace::Caller caller) {
    const auto* calls = caller == StreamRace::Caller::cuda ? "cudaEventSynchronize(event)" : "event.synchronize()";
    return advised(
        rule::host_race,
        format("the host changes byte {} of a pinned buffer, which this copy may still have to read", changed),
        format(
            "The copy of {} was queued on {}. No wait had shown that it was done, so the GPU may get the new values.",
            byte_range(static_cast<std::int64_t>(bytes.base), bytes.size), stream),
        format("Record an event after the copy, and call {} before the buffer is filled again. Or take another buffer.",
               calls));
}

Finding dependent_launch(const StreamRace& race, const Locate& locate) {
    return with_both_sides(
        advised(
            rule::dependent_launch, race_message(race, "the preceding launch of " + name_of(race.earlier, "")),
            "This is a programmatic dependent launch, so it may begin before that kernel's work is done and visible.",
            "Before this access, call cudaGridDependencySynchronize(), which is griddepcontrol.wait in PTX and "
            "gdc_wait() in Triton. Or make it an ordinary launch, without programmatic stream serialization."),
        race, locate);
}

}  // namespace launchcheck
