#include "dryrun/saved_launch.h"

#include <algorithm>
#include <utility>

#include "json/fields.h"
#include "limits/effective.h"

namespace launchcheck {

constexpr auto names_for(Language /*type*/) { return std::array{"cuda", "cupy", "numba", "triton", "pallas"}; }
constexpr auto names_for(NumberKind /*type*/) { return std::array{"unknown", "integer", "floating"}; }

template <class Io>
void fields(Io& io, Subject<Io, Extent> extent) {
    io.required("address", extent.base);
    io.required("bytes", extent.size);
    io.optional("tensor", extent.is_tensor);
}

template <class Io>
void fields(Io& io, Subject<Io, GivenArray::Dimension> dimension) {
    auto stride = static_cast<std::uint64_t>(dimension.stride);
    io.required("size", dimension.size);
    io.required("stride", stride);
    if constexpr (Io::reads) dimension.stride = static_cast<std::int64_t>(stride);
}

template <class Io>
void fields(Io& io, Subject<Io, GivenArray> array) {
    io.required("label", array.label);
    io.required("parameter", array.parameter);
    io.required("address", array.address);
    io.required("type", array.type_name);
    io.required("kind", array.type.kind);
    io.required("element_bytes", array.type.bytes);
    io.required("dimensions", array.dimensions);
    io.optional("compiled_for", array.is_compiled_for);
}

template <class Io>
void fields(Io& io, Subject<Io, GivenScalar> scalar) {
    io.required("label", scalar.label);
    io.required("index", scalar.index);
    io.required("type", scalar.type_name);
    io.required("bytes", scalar.bytes);
    io.required("value", scalar.value);
}

template <class Io>
void fields(Io& io, Subject<Io, Parameter> parameter) {
    io.required("offset", parameter.offset);
    io.required("bytes", parameter.size);
}

template <class Io>
void fields(Io& io, Subject<Io, GivenMap> given) {
    io.required("offset", given.offset);
    io.optional("data", given.data);
    io.required("type", given.map.type);
    io.required("rank", given.map.rank);
    io.required("address", given.map.address);
    const auto numbers = [&](const char* name, auto& all) {
        std::vector<std::uint64_t> list;
        if constexpr (!Io::reads) list.assign(all.begin(), all.end());
        io.required(name, list);
        if constexpr (Io::reads) std::copy_n(list.begin(), std::min(list.size(), all.size()), all.begin());
    };
    numbers("sizes", given.map.sizes);
    numbers("strides", given.map.strides);
    numbers("box", given.map.box);
    numbers("element_strides", given.map.element_strides);
    io.optional("interleave", given.map.interleave);
    io.optional("swizzle", given.map.swizzle);
}

namespace {

constexpr std::string_view file_start = "launchcheck launch ";
constexpr std::size_t checksum_digits = 16;
constexpr std::size_t most_argument_bytes = 64 << 10;  // Twice what CUDA takes.

// FNV-1a.
std::string checksum_of(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
    return format("{:016x}", hash);
}

struct DataHead {
    std::string variable;
    Extent extent;
    bool may_be_written = false;
};

// The file's second line, but for the GPU's profile.
struct Head {
    Snapshot snapshot;
    Language language = Language::cuda;
    std::optional<std::uint64_t> built_at;
    std::vector<Parameter> parameters;
    std::vector<Extent> allocations;
    std::uint64_t ptx_bytes = 0;
    std::uint64_t argument_bytes = 0;
    std::vector<DataHead> data;
};

template <class Io>
void fields(Io& io, Subject<Io, DataHead> data) {
    io.optional("variable", data.variable);
    launchcheck::fields(io, data.extent);
    io.optional("written", data.may_be_written);
}

// The rest of what is known of the kernel stands in its PTX.
template <class Io>
void fields(Io& io, Subject<Io, Head> head) {
    auto& snapshot = head.snapshot;
    io.required("kernel", snapshot.kernel.symbol);
    io.required("launch", snapshot.launch);
    io.required("language", head.language);
    io.optional("built_at", head.built_at);
    io.optional("registers", snapshot.kernel.registers);
    io.optional("static_shared", snapshot.kernel.static_shared);
    io.optional("max_dynamic_shared", snapshot.kernel.max_dynamic_shared);
    io.optional("required_cluster", snapshot.kernel.required_cluster);
    io.optional("non_portable_cluster", snapshot.kernel.non_portable_cluster);
    io.optional("parameters", head.parameters);
    io.optional("arrays", snapshot.given.arrays);
    io.optional("scalars", snapshot.given.scalars);
    io.optional("tensor_maps", snapshot.maps);
    io.optional("buffers", snapshot.buffers);
    io.optional("allocations", head.allocations);
    io.required("ptx_bytes", head.ptx_bytes);
    io.required("argument_bytes", head.argument_bytes);
    io.optional("data", head.data);
}

InputError damaged(std::string_view how) { return InputError{format("the saved launch is damaged: {}", how)}; }

// What lies between the first line and the checksum.
std::string_view body_of(std::string_view file) {
    if (!file.starts_with(file_start)) {
        refuse_compressed(file);
        throw InputError{"not a saved launch, as `launchcheck run --save-launches DIR` writes them"};
    }
    const auto end = file.find('\n');
    const auto version = whole_number<unsigned>(trimmed(file.substr(0, end).substr(file_start.size())));
    if (version > saved_launch_version) throw InputError{"the launch was saved by a later launchcheck"};
    const auto checked = file.substr(0, file.size() - std::min(file.size(), checksum_digits));
    if (!version || end >= checked.size() || checksum_of(checked) != file.substr(checked.size()))
        throw damaged("it was cut short or changed, perhaps by a transfer as text");
    return checked.substr(end + 1);
}

std::string_view take_bytes(std::string_view& rest, std::uint64_t count) {
    if (count > rest.size()) throw damaged("it has fewer bytes than it states");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
}

// A dry run relies on these, as they hold for all that a driver accepts.
void refuse_impossible(const Head& head) {
    const auto& snapshot = head.snapshot;
    const auto grid = grid_in_blocks(snapshot.facts());
    const auto cluster = effective_cluster(snapshot.facts()).value_or(Dim3{});
    const auto divides = [&](Axis axis) { return cluster[axis] != 0 && grid[axis] % cluster[axis] == 0; };
    if (grid.has_zero() || effective_block(snapshot.facts()).has_zero() || !std::ranges::all_of(axes, divides))
        throw damaged("no GPU takes its shape");
    const auto is_buffer = [](Extent each) { return each.size != 0 && each.base < each.end() && each.size >> 56 == 0; };
    if (!std::ranges::all_of(snapshot.buffers, is_buffer) || !std::ranges::all_of(head.allocations, is_buffer))
        throw damaged("a buffer has an impossible size");
    const auto is_argument = [&](const GivenArray& each) {
        return each.type.bytes != 0 && each.parameter + sizeof each.address <= snapshot.arguments.size();
    };
    const auto is_parameter = [&](const GivenScalar& each) { return each.index < snapshot.kernel.parameters->size(); };
    if (!std::ranges::all_of(snapshot.given.arrays, is_argument) ||
        !std::ranges::all_of(snapshot.given.scalars, is_parameter))
        throw damaged("it describes an argument that the kernel lacks");
}

void add_code(Head& head, std::string_view ptx) {
    auto& snapshot = head.snapshot;
    const auto saved = snapshot.kernel;
    const auto is_given = [&](Parameter each) { return std::uint64_t{each.offset} + each.size <= most_argument_bytes; };
    if (!std::ranges::is_sorted(head.parameters) || !std::ranges::all_of(head.parameters, is_given))
        throw damaged("its parameters lie at impossible places");
    ImageCode image{Bytes{ptx}};
    auto code = image.code(saved.symbol, snapshot.device.compute_capability, largest_code_read, head.parameters);
    if (!code.program) throw damaged("its PTX does not hold its kernel");
    if (head.built_at) code.program->built_at = static_cast<std::time_t>(*head.built_at);
    code.launched_from = head.language;
    auto& kernel = snapshot.kernel = ptx::declared_kernel(*code.outline, saved.symbol);
    kernel.parameters = code.program->parameters;
    kernel.registers = saved.registers;
    kernel.static_shared = saved.static_shared;
    kernel.max_dynamic_shared = saved.max_dynamic_shared;
    kernel.required_cluster = saved.required_cluster;
    kernel.non_portable_cluster = saved.non_portable_cluster;
    snapshot.code = std::make_shared<const KernelCode>(std::move(code));
}

}  // namespace

std::string to_saved_launch(const Snapshot& snapshot) {
    const auto& code = *snapshot.code;
    const auto ptx = code.outline->text;
    Head head{.snapshot = snapshot,
              .language = code.launched_from,
              .built_at = code.program->built_at,
              .parameters = code.program->parameters,
              .ptx_bytes = ptx.size(),
              .argument_bytes = snapshot.arguments.size()};
    if (snapshot.allocations) std::ranges::copy(snapshot.allocations->all(), std::back_inserter(head.allocations));
    for (const auto& each : snapshot.data) head.data.push_back({each.variable, each.extent(), each.may_be_written});
    auto json = JsonWriter{}.json_of(head);
    json["profile"] = Json::parse(to_json(std::vector{sheet_of(snapshot.device)}));
    auto file = format("{}{}\n{}{}{}", file_start, saved_launch_version, dump(json, JsonLayout::one_line), ptx,
                       snapshot.arguments);
    for (const auto& each : snapshot.data) file += each.bytes;
    return file + checksum_of(file);
}

Snapshot from_saved_launch(std::string_view file) {
    auto rest = body_of(file);
    const auto json = parse_json(take_bytes(rest, rest.find('\n') + 1), "the saved launch is damaged");
    Head head;
    JsonReader io{json};
    fields(io, head);
    auto& snapshot = head.snapshot;
    snapshot.device = device_of(read_profile(json.value("profile", ParsedJson{}).dump()).front());
    add_code(head, take_bytes(rest, head.ptx_bytes));
    snapshot.arguments = take_bytes(rest, head.argument_bytes);
    for (const auto& [variable, extent, may_be_written] : head.data)
        snapshot.data.push_back({variable, extent.base, std::string{take_bytes(rest, extent.size)}, may_be_written});
    refuse_impossible(head);
    RangeMap<Extent> allocations;
    for (const auto each : head.allocations) allocations.insert(each);
    snapshot.allocations = std::make_shared<const RangeMap<Extent>>(std::move(allocations));
    return std::move(snapshot);
}

}  // namespace launchcheck
