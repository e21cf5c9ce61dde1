// The program may use spdlog too, in any version. So ours is compiled in from its headers and exported to nobody, and
// it uses neither spdlog's registry nor its console, whose locks a fork could leave held.

#define FMT_HEADER_ONLY
#define SPDLOG_NO_TLS
#include "report/verbose_log.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <memory>

#include "process/output.h"

namespace launchcheck {
namespace {

// A line is one write, so those of threads and processes do not mix.
class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
public:
    using base_sink::base_sink;

private:
    void sink_it_(const spdlog::details::log_msg& message) override {
        spdlog::memory_buf_t line;
        formatter_->format(message, line);
        write_to_stderr({line.data(), line.size()});
    }

    void flush_() override {}
};

}  // namespace

// With a logger for each line, threads share nothing, and a line can be written at any point of an exit.
void VerboseLog::write(std::string_view line) {
    // Local time would make the C library read the program's time zone.
    auto formatter = std::make_unique<spdlog::pattern_formatter>("%n[%P] %T.%e: %v", spdlog::pattern_time_type::utc);
    spdlog::logger logger{"launchcheck", std::make_shared<StderrSink>(std::move(formatter))};
    const auto plain = printable(line);
    logger.log(spdlog::level::info, spdlog::string_view_t{plain});
}

}  // namespace launchcheck
