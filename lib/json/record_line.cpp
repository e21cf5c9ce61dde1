#include "json/record_line.h"

#include "json/fields.h"
#include "json/io.h"

namespace launchcheck {

template <class Io>
void fields(Io& io, Subject<Io, RecordHeader> header) {
    io.derived("record_version", record_version);
    io.required("started", header.started);
    io.required("run", header.run);
    fields(io, header.origin);
    if constexpr (Io::reads) header.job_is_named = io.has("named_job");
    io.optional(header.job_is_named ? "named_job" : "job", header.job);
    io.optional("node", header.node);
    io.optional("runs_own", header.is_runs_own);
}

template <class Io>
void fields(Io& io, Subject<Io, RecordedFinding> line) {
    io.required("slot", line.slot);
    io.required("finding", line.finding);
}

template <class Io>
void fields(Io& io, Subject<Io, RecordedStats> line) {
    io.required("slot", line.slot);
    io.required("stats", line.stats);
}

template <class Io>
void fields(Io& io, Subject<Io, RecordedBlindSpot> line) {
    io.required("blind_spot", line.text);
}

template <class Io>
void fields(Io& io, Subject<Io, RecordedCoverage> line) {
    io.required("coverage", line.entry);
}

template <class Io>
void fields(Io& io, Subject<Io, RecordedProvider> line) {
    io.required("provider", line.name);
}

template <class Io>
void fields(Io& io, Subject<Io, RecordedEnd> line) {
    io.required("ended", line.ended);
    fields(io, line.ending);
}

namespace {

RecordLine empty_line_for(const JsonReader& io) {
    if (io.has("finding")) return RecordedFinding{};
    if (io.has("stats")) return RecordedStats{};
    if (io.has("blind_spot")) return RecordedBlindSpot{};
    if (io.has("coverage")) return RecordedCoverage{};
    if (io.has("provider")) return RecordedProvider{};
    if (io.has("ended")) return RecordedEnd{};
    return RecordHeader{};
}

}  // namespace

std::string to_json_line(const RecordLine& line) {
    return dump(std::visit([](const auto& each) { return JsonWriter{}.json_of(each); }, line), JsonLayout::one_line);
}

std::optional<RecordLine> from_json_line(std::string_view source) {
    std::uint64_t version = 0;
    try {
        const auto json = parse_json(source, "it is damaged");
        JsonReader io{json};
        io.optional("record_version", version);
        if (version <= record_version) {
            auto line = empty_line_for(io);
            std::visit([&](auto& each) { fields(io, each); }, line);
            return line;
        }
    } catch (const InputError&) {
        return std::nullopt;
    }
    throw InputError{format("its record_version is {}, and this launchcheck reads up to {}", version, record_version)};
}

}  // namespace launchcheck
