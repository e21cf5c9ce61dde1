// A profile of GPUs, as docs/devices.md describes it.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "json/reader.h"
#include "json/writer.h"

namespace launchcheck {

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

namespace {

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

}  // namespace

template <class Io>
void fields(Io& io, Subject<Io, DeviceSheet> sheet) {
    auto name = sheet.name.empty() && !Io::reads ? architecture_name(sheet.compute_capability) : sheet.name;
    auto capability = Io::reads ? "" : to_text(sheet.compute_capability);
    io.defaulted("name", name);
    io.optional("index", sheet.index);
    io.defaulted("compute_capability", capability);
    if constexpr (Io::reads) {
        const auto parsed = parse_dotted_capability(capability);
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
    return dump(profile, Layout::indented);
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

}  // namespace launchcheck
