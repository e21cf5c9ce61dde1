// docs/report.schema.json describes the report, and docs/report.md the profile.

#include "json/documents.h"

#include "json/fields.h"
#include "json/io.h"

namespace launchcheck {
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

template <class Io>
void summary_fields(Io& io, Subject<Io, Report> report) {
    io.derived("errors", count_of(report, Severity::error));
    io.derived("warnings", count_of(report, Severity::warning));
    io.derived("notes", count_of(report, Severity::note));
    io.derived("suppressed", count_suppressed(report));
    for (const auto& [name, total] : total_fields) io.defaulted(name, report.totals.*total);
    io.optional("providers", report.providers);
    io.defaulted("blind_spots", report.blind_spots);
    io.optional("unmet", report.unmet);
    io.optional("unused_suppressions", report.unused_suppressions);
    io.optional("ranks", report.ranks);
    io.optional("jobs_left_out", report.jobs_left_out);
    fields(io, report.ending);
    if constexpr (Io::reads) {
        // A report that does not say what it dropped failed its job if a launch was refused.
        if (!io.has("dropped_errors") && report.totals.refused > 0)
            report.totals.dropped_errors = report.totals.dropped;
    }
}

// A report holds its findings in one list, and its JSON in two.
template <class Io, class Findings>
void report_fields(Io& io, Subject<Io, Report> report, Findings& open, Findings& suppressed) {
    io.derived("schema_version", schema_version);
    io.group("summary", [&](Io& summary) { summary_fields(summary, report); });
    io.optional("occupancy", report.usage);
    io.optional("stats", report.stats);
    io.defaulted("coverage", report.coverage);
    io.required("findings", open);
    io.optional("suppressed", suppressed);
}

// Every limit is held as a size. Returns the value as it was read or written.
template <class Io>
Dim3 limit_field(Io& io, const LimitRow& row, Dim3 value) {
    if (row.kind == LimitRow::Kind::size) {
        io.required(row.key, value);
    } else if (row.kind == LimitRow::Kind::flag) {
        bool is_on = value.x != 0;
        io.required(row.key, is_on);
        value.x = is_on ? 1 : 0;
    } else {
        io.required(row.key, value.x);
    }
    return value;
}

void limit_fields(JsonWriter& io, const DeviceSheet& sheet) {
    std::vector<std::string_view> filled_in;
    for (const auto& [limit, entry] : sheet.limits) {
        limit_field(io, row_of(limit), entry.value);
        if (entry.from_architecture) filled_in.push_back(row_of(limit).key);
    }
    io.defaulted("from_architecture", filled_in);
}

void limit_fields(JsonReader& io, DeviceSheet& sheet) {
    std::vector<std::string> filled_in;
    io.defaulted("from_architecture", filled_in);
    for (const auto& row : limit_rows) {
        if (!io.has(row.key)) continue;
        sheet.limits[row.limit] = {limit_field(io, row, {}), std::ranges::find(filled_in, row.key) != filled_in.end()};
    }
}

struct HeldTarget {
    Target target;
    HeldCode code;
};

void fields(JsonWriter& io, const HeldTarget& held) {
    io.required("architecture", held.target.architecture());
    io.required("modules", held.code.modules);
    if (held.code.ptx_version) io.required("ptx_version", held.code.ptx_version->name());
}

struct KernelInFile {
    const ListedKernel* listed;
    const InspectedFile* file;
};

void fields(JsonWriter& io, const KernelInFile& each) {
    const auto& [kernel, target, largest_block] = *each.listed;
    io.required("symbol", kernel.symbol);
    io.required("architecture", target.architecture());
    io.required("file", each.file->path);
    io.optional("registers", kernel.registers);
    io.optional("static_shared", kernel.static_shared);
    io.optional("local", kernel.local);
    io.optional("launch_bounds", kernel.launch_bounds);
    io.optional("required_block", kernel.required_block);
    io.optional("required_cluster", kernel.required_cluster);
    io.optional("largest_block", largest_block);
}

}  // namespace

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

template <class Io>
void fields(Io& io, Subject<Io, Usage> usage) {
    fields(io, usage.occupancy);
    const std::uint64_t per_sm = usage.occupancy.blocks_per_sm;
    auto& count = usage.device.multiprocessors;
    auto blocks = count ? std::optional{*count * per_sm} : std::nullopt;
    io.optional("blocks_per_device", blocks);
    if constexpr (Io::reads) {
        if (blocks) count = to_dimension(*blocks / std::max<std::uint64_t>(per_sm, 1));
    }
}

std::string to_json(const Report& report, const PathMap& paths) {
    std::vector<const Finding*> open;
    std::vector<const Finding*> suppressed;
    for (const auto& finding : report.findings) {
        auto& list = finding.is_suppressed() ? suppressed : open;
        list.push_back(&finding);
    }
    return dump(JsonWriter{&paths}.object_of([&](JsonWriter& io) { report_fields(io, report, open, suppressed); }),
                layout_for(report.findings.size()));
}

Report report_from_json(std::string_view source, const PathMap& paths) {
    if (source.empty()) throw InputError{"it is empty, as is the report of a run that has not ended"};
    const auto json = parse_json(source, "it is not a whole JSON report");
    JsonReader io{json, &paths};
    if (!io.has("schema_version") || !io.has("findings"))
        throw InputError{"it is no report of launchcheck's: it lacks schema_version or findings"};
    std::uint64_t version = 0;
    io.required("schema_version", version);
    if (version > schema_version)
        throw InputError{
            format("its schema_version is {}, and this launchcheck reads up to {}", version, schema_version)};
    Report report;
    report_fields(io, report, report.findings, report.findings);
    return report;
}

template <class Io>
void fields(Io& io, Subject<Io, ProbeResult> probe) {
    io.defaulted("name", probe.name);
    io.defaulted("label", probe.label);
    io.optional("claimed", probe.claimed);
    io.optional("claim_from_architecture", probe.claim_from_architecture);
    io.optional("found", probe.found);
    io.optional("past_limit", probe.past_limit);
    io.optional("note", probe.note);
}

template <class Io>
void fields(Io& io, Subject<Io, DriverFacts> driver) {
    io.defaulted("cuda_version", driver.cuda_version);
    io.defaulted("compute_mode", driver.compute_mode);
    io.defaulted("mig", driver.mig);
    io.optional("newest_ptx", driver.newest_ptx);
}

template <class Io>
void fields(Io& io, Subject<Io, DeviceSheet> sheet) {
    auto name = sheet.name.empty() && !Io::reads ? architecture_name(sheet.compute_capability) : sheet.name;
    auto capability = Io::reads ? "" : to_text(sheet.compute_capability);
    io.defaulted("name", name);
    io.optional("index", sheet.index);
    io.defaulted("compute_capability", capability);
    if constexpr (Io::reads) {
        const auto parsed = parse_dotted<ComputeCapability>(capability);
        if (!parsed) throw InputError{"a device in the profile has no compute_capability such as \"8.6\""};
        sheet.name = name;
        sheet.compute_capability = *parsed;
    }
    limit_fields(io, sheet);
    io.optional("driver", sheet.driver);
    io.optional("probes", sheet.probes);
}

std::string to_json(const std::vector<DeviceSheet>& sheets) {
    const auto profile = JsonWriter{}.object_of([&](JsonWriter& io) {
        io.required("schema_version", schema_version);
        io.required("devices", sheets);
    });
    return dump(profile, JsonLayout::indented);
}

std::vector<DeviceSheet> read_profile(std::string_view source) {
    const auto json = parse_json(source, "not a profile");
    const JsonReader io{json};
    std::uint64_t version = schema_version;
    io.optional("schema_version", version);
    if (version > schema_version) throw InputError{"the profile is of a later format than this launchcheck reads"};
    std::vector<DeviceSheet> sheets;
    io.optional("devices", sheets);
    if (sheets.empty()) throw InputError{"not a profile: it has no list of \"devices\""};
    return sheets;
}

static void fields(JsonWriter& io, const Cause& cause) {
    io.required("text", cause.text);
    io.optional("rule", cause.rule);
}

static void fields(JsonWriter& io, const Occurrences& seen) {
    io.required("count", seen.count);
    io.required("line", seen.first_line);
    io.required("excerpt", seen.excerpt);
}

static void fields(JsonWriter& io, const ExplainedError& error) {
    io.required("name", error.name);
    io.required("code", error.code);
    io.optional("runtime_name", error.runtime_name);
    io.optional("old_code", error.old_code);
    io.optional("text", error.cuda_text);
    io.required("meaning", error.meaning);
    io.required("context_lost", error.context_lost);
    io.optional("causes", error.causes);
    io.optional("next_command", error.next_command);
    io.optional("by_old_number", error.by_old_number);
    io.optional("ambiguous", error.ambiguous);
    io.inlined("count", error.occurrences);
}

static void fields(JsonWriter& io, const ExplainedMessage& message) {
    io.required("source", message.source);
    io.required("name", message.name);
    io.required("meaning", message.meaning);
    io.optional("notes", message.notes);
    io.optional("next_command", message.next_command);
    io.inlined("count", message.occurrences);
}

static void fields(JsonWriter& io, const RuleSummary& rule) {
    io.required("id", rule.id);
    io.required("severity", rule.severity);
    io.required("summary", rule.summary);
    io.optional("details", joined(rule.details, " "));
    io.optional("example", joined(rule.example, "\n"));
}

std::string to_json(const Explained& explained) {
    const auto json = JsonWriter{}.object_of([&](JsonWriter& io) {
        io.required("schema_version", schema_version);
        io.required("errors", explained.errors);
        io.required("messages", explained.messages);
        io.required("rules", explained.rules);
        io.required("findings", explained.findings);
    });
    return dump(json, JsonLayout::indented);
}

static void fields(JsonWriter& io, const DeviceSupport& support) {
    io.required("device", support.device);
    io.required("runs", support.runs);
    io.required("modules", support.modules);
    io.required("modules_left_out", support.modules_left_out);
}

static void fields(JsonWriter& io, const InspectedFile& file) {
    std::vector<HeldTarget> architectures;
    architectures.reserve(file.holdings.size());
    for (const auto& [target, code] : file.holdings) architectures.push_back({target, code});
    io.required("path", file.path);
    io.required("architectures", architectures);
    io.optional("devices", file.devices);
}

std::string to_json(const Inspection& inspection, const PathMap& paths) {
    std::vector<KernelInFile> kernels;
    for (const auto& file : inspection.files) {
        if (!file.kernels) continue;
        for (const auto& kernel : *file.kernels) kernels.push_back({&kernel, &file});
    }
    const auto json = JsonWriter{&paths}.object_of([&](JsonWriter& io) {
        io.required("schema_version", schema_version);
        io.required("files", inspection.files);
        io.required("findings", inspection.findings);
        io.required("blind_spots", inspection.blind_spots);
        io.optional("unmet", inspection.unmet);
        io.required("kernels", kernels);
    });
    return dump(json, layout_for(kernels.size()));
}

}  // namespace launchcheck
