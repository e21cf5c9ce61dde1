#include "settings/settings.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "devices/stored_device.h"
#include "limits/check.h"
#include "process/environment.h"
#include "process/output.h"

namespace launchcheck {
namespace {

const Format* format_for_file(std::string_view path) {
    const Format* best = &text_format();
    std::size_t longest = 0;
    for (const auto& printer : formats()) {
        for (const auto ending : printer.endings) {
            if (ending.size() <= longest || !path.ends_with(ending)) continue;
            best = &printer;
            longest = ending.size();
        }
    }
    return best;
}

Destination destination_of(const Format* printer, std::string_view output) {
    for (const auto& each : formats()) {
        if (printer || !output.starts_with(format("{}:", each.name))) continue;
        printer = &each;
        output.remove_prefix(each.name.size() + 1);
    }
    return {printer ? printer : format_for_file(output), output == "-" ? "" : expanded_name(output)};
}

// Some file systems call every file executable, so the name of a report is trusted.
bool is_executable(const std::string& path) {
    const bool is_named_as_report =
        !format_for_file(path)->is_text() || path.ends_with(".txt") || path.ends_with(".log");
    return !is_named_as_report && access(path.c_str(), X_OK) == 0;
}

bool is_named_in(const std::string& word, const std::string& path) {
    const auto parts = replaced(replaced(word, "=", ","), ":", ",");
    auto names = split(parts, ',');
    names.insert(names.end(), {word, std::string_view{word}.substr(word.find('=') + 1)});
    return std::ranges::any_of(names, [&](std::string_view name) {
        std::error_code missing;
        return std::filesystem::equivalent(name, path, missing);
    });
}

std::vector<std::string> own_inputs() {
    std::vector<std::string> words{value_of("LAUNCHCHECK_SUPPRESSIONS")};
    std::ifstream command{"/proc/self/cmdline"};
    while (std::getline(command, words.emplace_back(), '\0')) {
    }
    return words;
}

std::optional<std::uint64_t> number_in(std::string_view typed) {
    return decimal_or_hexadecimal<std::uint64_t>(trimmed(typed));
}

// As C++ and Python write a size: dim3(32, 32), {32, 32}, [32, 32] or (256,).
std::string_view without_brackets(std::string_view size) {
    const auto inner = trimmed(size.starts_with("dim3") ? size.substr(4) : size);
    for (const std::string_view pair : {"()", "[]", "{}"}) {
        if (!inner.starts_with(pair[0]) || !inner.ends_with(pair[1])) continue;
        const auto list = trimmed(inner.substr(1, inner.size() - 2));
        return list.ends_with(',') ? list.substr(0, list.size() - 1) : list;
    }
    return size;
}

namespace fs = std::filesystem;

constexpr const char* source_root_variable = "LAUNCHCHECK_SOURCE_ROOT";
constexpr const char* verbose_variable = "LAUNCHCHECK_VERBOSE";

template <class Choice>
std::string choices() {
    const auto words = names_for(Choice{});
    return joined({words.begin(), words.end()}, "|");
}

std::optional<bool> switch_named(std::string_view word) {
    constexpr std::array words{"0", "1", "false", "true", "no", "yes", "off", "on"};
    const auto* found = std::find(words.begin(), words.end(), lower_case(word));
    return found == words.end() ? std::nullopt : std::optional{(found - words.begin()) % 2 == 1};
}

template <auto Member>
auto& member_of(Settings& settings) {
    if constexpr (requires { settings.*Member; }) {
        return settings.*Member;
    } else {
        return settings.gate.*Member;
    }
}

// For a member of Settings or of its gate that is a switch, a choice or plain text.
template <auto Member>
void into(Settings& settings, const Given& given) {
    auto& member = member_of<Member>(settings);
    using Value = std::remove_reference_t<decltype(member)>;
    if constexpr (std::is_same_v<Value, bool>) {
        const auto is_on = switch_named(given.value());
        if (!is_on) throw InputError{format("{} takes 1 or 0, or on or off, not '{}'", given.name, given.value())};
        member = *is_on;
    } else if constexpr (std::is_enum_v<Value>) {
        const auto choice = value_named<Value>(given.value());
        if (!choice) throw InputError{format("{} takes {}, not '{}'", given.name, choices<Value>(), given.value())};
        member = *choice;
    } else {
        member = given.value();
    }
}

std::string format_names() {
    std::vector<std::string> names;
    for (const auto& printer : formats()) names.emplace_back(printer.name);
    return joined(names, "|");
}

void parse_formats(Settings& settings, const Given& given) {
    for (const auto& word : given.values) {
        const auto found = std::ranges::find(formats(), word, &Format::name);
        if (found == formats().end())
            throw InputError{format("{} takes {}, not '{}'", given.name, format_names(), word)};
        settings.formats.push_back(&*found);
    }
    settings.destinations = {{settings.formats.front()}};
}

void parse_outputs(Settings& settings, const Given& given) {
    settings.destinations = destinations_of(settings.formats, given.values);
}

void parse_output_dir(Settings& settings, const Given& given) { settings.output_dir = expanded_name(given.value()); }

// The program may change its directory.
void parse_saved_launches(Settings& settings, const Given& given) {
    if (given.value().empty()) throw InputError{format("{} needs a folder", given.name)};
    settings.save_launches = fs::absolute(given.value());
}

void parse_root(Settings& settings, const Given& given) { settings.root = SourceRoot{given.value()}; }

void parse_suppressions_file(Settings& settings, const Given& given) {
    settings.suppressions = load_suppressions(given.value(), rule_summaries(), settings.root);
}

void parse_ranks(Settings& settings, const Given& given) {
    constexpr std::uint64_t most_ranks = 1'000'000;  // More than any job has. Each missing rank takes memory.
    settings.gate.expect_ranks = to_dimension(parse_number(given.name, given.value(), 1, most_ranks));
}

void parse_hang_timeout(Settings& settings, const Given& given) {
    constexpr std::uint64_t longest = 1'000'000;  // Over 11 days, so a larger value is a slip.
    const auto typed = trimmed(given.value());
    const std::uint64_t unit = typed.ends_with('h') ? 3600 : typed.ends_with('m') ? 60 : 1;
    const auto number = typed.substr(0, typed.size() - (unit > 1 || typed.ends_with('s') ? 1 : 0));
    settings.hang_timeout = std::chrono::seconds{unit * parse_number(given.name, number, 1, longest / unit)};
}

void parse_devices(Settings& settings, const Given& given) {
    if (!given.value().starts_with('{')) {
        settings.also_on = stored_devices(joined(given.values, ","));
    } else {
        for (const auto& sheet : read_profile(given.value())) settings.also_on.push_back(device_of(sheet));
    }
}

void parse_gpu_checks(Settings& settings, const Given& given) {
    const auto is_on = switch_named(given.value());
    if (!is_on && lower_case(given.value()) != "all")
        throw InputError{format("{} takes all, 1 or 0, or on or off, not '{}'", given.name, given.value())};
    settings.gpu_checks = !is_on ? GpuChecksOf::all : *is_on ? GpuChecksOf::own : GpuChecksOf::none;
}

void parse_own(Settings& settings, const Given& given) {
    const auto list = joined(given.values, ",");
    std::vector<std::string> patterns;
    for (const auto part : split(list, ',')) {
        if (patterns.emplace_back(trimmed(part)).empty())
            throw InputError{
                format("{} takes kernels' names, or parts of paths such as site-packages/mylib, and one is empty",
                       given.name)};
    }
    settings.own = std::move(patterns);
}

// The program may change its directory, so each path that it is given is absolute.

void as_typed(const Option& option, const Given& given, const Settings& /*settings*/) {
    setenv(option.variable, given.value().c_str(), 1);
}

void as_list(const Option& option, const Given& given, const Settings& /*settings*/) {
    setenv(option.variable, joined(given.values, ",").c_str(), 1);
}

void as_path(const Option& option, const Given& given, const Settings& /*settings*/) {
    if (!fs::exists(given.value())) throw InputError{format("{}: there is no {}", given.name, given.value())};
    setenv(option.variable, fs::absolute(given.value()).c_str(), 1);
}

void as_new_folder(const Option& option, const Given& given, const Settings& settings) {
    std::error_code error;
    fs::create_directories(given.value(), error);
    if (error) throw InputError{format("{}: cannot make {}: {}", given.name, given.value(), error.message())};
    as_path(option, given, settings);
}

void as_root(const Option& /*option*/, const Given& /*given*/, const Settings& settings) {
    setenv(source_root_variable, settings.root.folder().c_str(), 1);
}

void as_file_with_root(const Option& option, const Given& given, const Settings& settings) {
    if (!fs::is_regular_file(given.value()))
        throw InputError{format("{} is no plain file, and each process has to read it", given.value())};
    as_path(option, given, settings);
    as_root(option, given, settings);
}

// As a profile, since a listing may be a pipe, which only we could read.
void as_devices(const Option& option, const Given& /*given*/, const Settings& settings) {
    std::vector<DeviceSheet> sheets(settings.also_on.size());
    std::ranges::transform(settings.also_on, sheets.begin(), sheet_of);
    setenv(option.variable, to_json(sheets).c_str(), 1);
}

}  // namespace

std::vector<Destination> destinations_of(const std::vector<const Format*>& formats,
                                         const std::vector<std::string>& outputs) {
    if (outputs.empty() && formats.size() <= 1) return {{formats.empty() ? &text_format() : formats.front()}};
    if (!formats.empty() && formats.size() != outputs.size()) {
        throw InputError{
            format("{} cannot be paired with {}; name each format as in --output sarif:FILE --output github:-",
                   counted(formats.size(), "format"), counted(outputs.size(), "output"))};
    }
    std::vector<Destination> destinations;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        auto added = destination_of(formats.empty() ? nullptr : formats[i], outputs[i]);
        if (!added.path.empty() &&
            std::ranges::find(destinations, added.path, &Destination::path) != destinations.end())
            throw InputError{format("two reports would go to {}", added.path)};
        destinations.push_back(std::move(added));
    }
    return destinations;
}

void refuse_overwriting(const std::vector<Destination>& destinations, const std::vector<std::string>& inputs) {
    for (const auto& destination : destinations) {
        const auto& path = destination.path;
        if (std::error_code missing; !std::filesystem::is_regular_file(path, missing) || is_stream(path)) continue;
        const auto names_it = [&](const std::string& word) { return is_named_in(word, path); };
        const auto* what = std::ranges::any_of(inputs, names_it) || names_it("/dev/stdin") ? "an input"
                           : is_executable(path)                                           ? "a program"
                           : is_source_file(path)                                          ? "a source file"
                                                                                           : nullptr;
        if (what) throw InputError{format("the report would overwrite {}, which is {}; name another file", path, what)};
    }
}

std::string expanded_name(std::string_view name) {
    std::string result;
    for (auto rest = name; !rest.empty();) {
        std::size_t length = 2;
        if (rest.starts_with("%p")) {
            result += format("{}", getpid());
        } else if (rest.starts_with("%h")) {
            result += host_name();
        } else if (rest.starts_with("%q{")) {
            const auto end = rest.find('}');
            if (end == std::string_view::npos) throw InputError{format("{}: %q{{ has no }}", name)};
            const std::string variable{rest.substr(3, end - 3)};
            const char* value = std::getenv(variable.c_str());
            if (!value) throw InputError{format("{}: the variable {} is not set", name, variable)};
            result += value;
            length = end + 1;
        } else {
            result += rest.front();
            length = rest.starts_with("%%") ? 2 : 1;
        }
        rest.remove_prefix(length);
    }
    return result;
}

bool prints_text(const std::vector<Destination>& destinations) {
    const auto is_terminal = [](const Destination& each) { return each.path.empty(); };
    return std::ranges::none_of(destinations, is_terminal) ||
           std::ranges::any_of(destinations, &Destination::is_text_on_terminal);
}

Backdrop Settings::backdrop() const { return {root, rule_summaries(), gate.fail_on}; }

Settings Settings::from_environment() {
    Settings settings{.gate = {FailOn::never}, .records = value_of(records_variable), .run = value_of(run_variable)};
    for (const auto& option : options()) {
        const auto value = option.variable ? value_of(option.variable) : "";
        if (value.empty() || (!settings.run.empty() && !option.hand_on)) continue;
        try {
            option.parse(settings, {option.variable, {value}});
        } catch (const InputError& error) {
            const std::string_view problem = error.what();
            complain(problem.starts_with(option.variable) ? format("{}; ignoring it", problem)
                                                          : format("{}: {}; ignoring it", option.variable, problem));
        }
    }
    try {
        if (!settings.destinations.front().path.empty()) refuse_overwriting(settings.destinations, own_inputs());
    } catch (const InputError& error) {
        complain(format("LAUNCHCHECK_OUTPUT: {}; ignoring it", error.what()));
        settings.destinations = {{}};
    }
    // The program may change its directory before it ends.
    if (auto& path = settings.destinations.front().path; !path.empty()) path = std::filesystem::absolute(path);
    if (!settings.output_dir.empty()) {
        settings.records = std::filesystem::absolute(settings.output_dir);
        std::error_code ignored;  // Beginning the record reports a failure.
        std::filesystem::create_directories(settings.records, ignored);
    }
    return settings;
}

bool environment_is_verbose() { return switch_named(value_of(verbose_variable)).value_or(false); }

std::uint64_t parse_number(std::string_view option, std::string_view typed, std::uint64_t least, std::uint64_t most) {
    const auto value = number_in(typed);
    if (value && *value >= least && *value <= most) return *value;
    throw InputError{format("{} takes a whole number from {} to {}, not '{}'", option, least, most, typed)};
}

std::uint64_t parse_bytes(std::string_view option, std::string_view typed, std::uint64_t most) {
    const auto lower = lower_case(trimmed(typed));
    const auto digits = std::min(lower.find_first_not_of("0123456789"), lower.size());
    const auto unit = trimmed(std::string_view{lower}.substr(digits));
    const auto value = whole_number<std::uint64_t>(lower.substr(0, digits));
    unsigned shift = 0;
    for (const auto* spellings : {"b|bytes", "k|kb|kib", "m|mb|mib", "g|gb|gib"}) {
        if (value && *value <= most >> shift && std::ranges::count(split(spellings, '|'), unit) > 0)
            return *value << shift;
        shift += 10;
    }
    return parse_number(option, typed, 0, most);
}

Dim3 parse_size(std::string_view option, std::string_view typed) {
    const auto plain = replaced(lower_case(typed), "\u00d7", "x");
    auto rest = without_brackets(trimmed(plain));
    if (const auto hexadecimal = rest.starts_with("0x") ? number_in(rest) : std::nullopt) {
        throw InputError{
            format("{}: '{}' could be {} in hexadecimal, or 0 by {}; write one of those in decimal, with commas",
                   option, typed, *hexadecimal, rest.substr(2))};
    }
    Dim3 size;
    for (const auto axis : axes) {
        const auto end = rest.find_first_of(",x");
        const auto part = trimmed(rest.substr(0, end));
        const auto value = number_in(part);
        // "65,536" and "1,024" look like two sizes. The first cannot be told from them, but the second can.
        if (!value || (part.size() > 1 && part.starts_with('0'))) break;
        if (*value != to_dimension(*value)) {
            throw InputError{format("{} has {} along {}, but CUDA's sizes have 32 bits: a program would pass {}",
                                    option, *value, letter(axis), static_cast<std::uint32_t>(*value))};
        }
        size[axis] = to_dimension(*value);
        if (end == std::string_view::npos) return size;
        rest.remove_prefix(end + 1);
    }
    throw InputError{format("{} takes one to three whole numbers, as in 32,32,1, not '{}'", option, typed)};
}

std::vector<Option> options() {
    using enum Option::Scope;
    // clang-format off
    return {
        {any, "--format", "LAUNCHCHECK_FORMAT", format_names(), true,
         "Default: as the name of the output file suggests, or else text",
         parse_formats},
        {any, "--output", "LAUNCHCHECK_OUTPUT", "FILE", true,
         "Write the report to FILE or FORMAT:FILE, where - is the terminal; may be repeated, and takes %p, %h and %q{VAR}",
         parse_outputs},
        {files, "--fail-on", "LAUNCHCHECK_FAIL_ON", choices<FailOn>(), false,
         "Exit with 1 for a finding of at least this severity; default: error",
         into<&Gate::fail_on>},
        {files, "--quote-source", "LAUNCHCHECK_QUOTE_SOURCE", "on|off", false,
         "Whether findings quote their source lines; default: on",
         into<&Settings::quotes_source>, as_typed},
        {files, "--require-no-blind-spots", "LAUNCHCHECK_REQUIRE_NO_BLIND_SPOTS", "", false,
         "Exit with 1 if the report has a blind spot: something that launchcheck could not see",
         into<&Gate::require_no_blind_spots>},
        {files, "--require-coverage", "LAUNCHCHECK_REQUIRE_COVERAGE", "", false,
         "Another name for --require-no-blind-spots",
         into<&Gate::require_no_blind_spots>},
        {gate, "--require-checked", "LAUNCHCHECK_REQUIRE_CHECKED", "", false,
         "Exit with 1 unless the bounds of your own kernels were checked in every launch",
         into<&Gate::require_checked>, as_typed},
        {job, "--require-launches", "LAUNCHCHECK_REQUIRE_LAUNCHES", "", false,
         "Exit with 1 if no kernel was seen to run",
         into<&Gate::require_launches>},
        {job, "--expect-ranks", nullptr, "N", false,
         "Exit with 1 unless each of the ranks 0 to N - 1 left a record",
         parse_ranks},
        {job, "--source-root", source_root_variable, "DIR", false,
         "What paths are relative to; default: the repository around the working directory",
         parse_root, as_root},
        {gate, "--suppressions", "LAUNCHCHECK_SUPPRESSIONS", "FILE", false,
         "A file of known findings, which then do not fail the job",
         parse_suppressions_file, as_file_with_root},
        {run, "--output-dir", "LAUNCHCHECK_OUTPUT_DIR", "DIR", false,
         "Keep each process's record in DIR, for 'launchcheck report'",
         parse_output_dir},
        {run, "--quiet", "LAUNCHCHECK_QUIET", "", false,
         "Print no findings and no summary",
         into<&Settings::quiet>},
        {run, "--verbose", verbose_variable, "", false,
         "Log what was found and watched: the driver, runtimes, hooks, images and dry runs",
         into<&Settings::verbose>, as_typed},
        {run, "--stats", "LAUNCHCHECK_STATS", "", false,
         "Add a table of each kernel's launches, occupancy and nearest limit",
         into<&Settings::stats>, as_typed},
        {run, "--also-on", "LAUNCHCHECK_ALSO_ON", "DEVICE,...", true,
         "Warn of launches that these GPUs would refuse, as in t4,sm_86",
         parse_devices, as_devices},
        {run, "--on-error", "LAUNCHCHECK_ON_ERROR", choices<OnError>(), false,
         "Stop at the guilty launch, for a core dump (abort) or a debugger (trap)",
         into<&Settings::on_error>, as_typed},
        {run, "--faults", "LAUNCHCHECK_FAULTS", choices<Faults>(), false,
         "How to find the kernel behind a fault; default: suspects. With dump, the driver ends the process",
         into<&Settings::faults>, as_typed},
        {run, "--hang-timeout", "LAUNCHCHECK_HANG_TIMEOUT", "SECONDS", false,
         "Stop the program, and name the kernel, when no work on the GPU has advanced for that long",
         parse_hang_timeout, as_typed},
        {run, "--dry-run", "LAUNCHCHECK_DRY_RUN", choices<DryRuns>(), false,
         "Which launches to try on the CPU, for overruns and races; default: sampled, which skips those like earlier ones",
         into<&Settings::dry_runs>, as_typed},
        {run, "--read-data", "LAUNCHCHECK_READ_DATA", "on|off", false,
         "Whether a dry run gets a copy of the data that a launch's addresses and branches depend on; default: on",
         into<&Settings::reads_data>, as_typed},
        {run, "--save-launches", "LAUNCHCHECK_SAVE_LAUNCHES", "DIR", false,
         "Keep each launch in which a dry run finds something as a file in DIR, with its data, for 'launchcheck check --launch'",
         parse_saved_launches, as_new_folder},
        {run, "--gpu-checks", "LAUNCHCHECK_GPU_CHECKS", "", false,
         "Check every access of your own kernels on the GPU; --gpu-checks=all also checks installed kernels, and those with no PTX",
         parse_gpu_checks, as_typed},
        {run, "--own", "LAUNCHCHECK_OWN", "PATTERN,...", true,
         "Count installed or generated kernels as your own if their path holds PATTERN or their name is PATTERN, in which * stands for any text",
         parse_own, as_list},
        {run, "--nvtx-pools", "LAUNCHCHECK_NVTX_POOLS", "", false,
         "Take the bounds in a program's own pool from its NVTX memory annotations",
         into<&Settings::nvtx_pools>, as_typed},
        {run, "--cupti", "LAUNCHCHECK_CUPTI", choices<CuptiUse>(), false,
         "Watch a static runtime through CUPTI; by default only one older than 13",
         into<&Settings::cupti>, as_typed},
        {run, "--cupti-path", "LAUNCHCHECK_CUPTI_PATH", "PATH", false,
         "The libcupti to use, or its folder",
         into<&Settings::cupti_path>, as_path},
        {run, "--sanitizer-path", "LAUNCHCHECK_SANITIZER_PATH", "PATH", false,
         "The libsanitizer-public.so that --gpu-checks=all uses, or its folder",
         into<&Settings::sanitizer_path>, as_path},
    };
    // clang-format on
}

Settings parse_settings(const TypedOptions& typed) {
    Settings settings;
    for (const auto& option : options()) {
        if (typed.contains(option.flag)) option.parse(settings, {option.flag, typed.at(option.flag)});
    }
    if (!typed.contains("--output")) settings.destinations = destinations_of(settings.formats, {});
    return settings;
}

void hand_on_to_program(const TypedOptions& typed, const Settings& settings) {
    for (const auto& option : options()) {
        if (option.hand_on && typed.contains(option.flag))
            option.hand_on(option, {option.flag, typed.at(option.flag)}, settings);
    }
}

}  // namespace launchcheck
