// The fields of a finding and its parts, as docs/report.schema.json describes them.

#pragma once

#include <optional>

#include "json/writer.h"
#include "model/finding.h"

namespace launchcheck {

template <class Io>
void fields(Io& io, Subject<Io, Launch> launch) {
    io.required("grid", launch.grid);
    io.required("block", launch.block);
    io.defaulted("shared", launch.shared);
    io.optional("cluster", launch.cluster);
    io.optional("cooperative", launch.cooperative);
    io.optional("graph_node", launch.graph_node);
}

template <class Io>
void fields(Io& io, Subject<Io, Frame> frame) {
    io.path("file", frame.file);
    io.optional("line", frame.line);
    io.optional("function", frame.function);
    io.path("module", frame.module);
    io.optional("offset", frame.offset);
    io.optional("source", frame.source);
}

// All but its stack, which only a finding's own site has.
template <class Io>
void fields(Io& io, Subject<Io, Site> site) {
    auto location = site.location();
    io.optional("location", location);
    io.optional("python", site.python);
    if constexpr (Io::reads) {
        if (location) site.stack = {*location};
    }
}

template <class Io>
void fields(Io& io, Subject<Io, Measure> measure) {
    io.required("value", measure.value);
    io.required("limit", measure.limit);
    io.required("unit", measure.unit);
}

template <class Io>
void fields(Io& io, Subject<Io, Fix> fix) {
    io.required("text", fix.text);
    io.optional("launch", fix.launch);
    io.optional("max_dynamic_shared", fix.max_dynamic_shared);
    io.optional("non_portable_cluster", fix.non_portable_cluster);
}

template <class Io>
void fields(Io& io, Subject<Io, RelatedCall> call) {
    io.required("text", call.text);
    io.optional("location", call.location);
}

template <class Io>
void fields(Io& io, Subject<Io, Suspect> suspect) {
    io.required("kernel", suspect.kernel);
    io.required("launch", suspect.launch);
    io.required("launches", suspect.launches);
    io.optional("stream", suspect.stream);
    io.optional("arguments", suspect.arguments);
    io.optional("evidence", suspect.evidence);
    fields(io, suspect.site);
    io.required("exact_location", suspect.site_is_exact);
}

template <class Io>
void fields(Io& io, Subject<Io, DevicePlace> place) {
    io.optional("location", place.location);
    io.optional("block", place.block);
    io.optional("thread", place.thread);
    io.optional("exception", place.exception);
}

template <class Io>
void fields(Io& io, Subject<Io, Origin> origin) {
    io.optional("host", origin.host);
    io.optional("pid", origin.pid);
    io.optional("rank", origin.rank);
}

template <class Io>
void fields(Io& io, Subject<Io, Finding> finding) {
    io.required("rule", finding.rule);
    io.required("severity", finding.severity);
    io.defaulted("count", finding.count);
    io.required("message", finding.message);
    io.inlined("value", finding.measure);
    io.optional("cuda_error", finding.cuda_error);
    io.optional("kernel", finding.kernel);
    io.optional("launch", finding.launch);
    io.optional("device", finding.device);
    io.optional("also_on", finding.on_other_device);
    io.optional("library", finding.library);
    fields(io, finding.origin);
    io.optional("ranks", finding.ranks);
    io.optional("suppressed_for", finding.suppressed_for);
    fields(io, finding.site);
    io.optional("notes", finding.notes);
    io.optional("related", finding.related);
    io.optional("suspects", finding.suspects);
    io.optional("witness", finding.witness);
    io.optional("fix", finding.fix);
    if constexpr (Io::reads) {
        if (io.has("stack")) finding.site.stack.clear();  // It begins with the location.
    }
    io.optional("stack", finding.site.stack);
}

}  // namespace launchcheck
