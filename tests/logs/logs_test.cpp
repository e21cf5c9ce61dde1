#include <doctest/doctest.h>

#include <random>
#include <set>
#include <sstream>
#include <utility>

#include "logs/line_reader.h"
#include "model/text.h"

using namespace launchcheck;

namespace {

LineContents contents_of(std::string_view line) {
    static LineReader reader;
    reader.read("");
    const auto* contents = reader.read(line);
    return contents ? *contents : LineContents{};
}

std::string codes_in(std::string_view line) {
    std::vector<std::string> codes;
    for (const auto& mention : contents_of(line).errors)
        codes.push_back(format("{}{}", mention.error->code, mention.ambiguous ? "?" : ""));
    return joined(codes, " ");
}

std::string summary_of(const LineContents* contents) {
    if (!contents) return "";
    std::string summary;
    for (const auto& mention : contents->errors) summary += format("error {}; ", mention.error->code);
    if (contents->wrapped_error) summary += format("wrapped {}; ", contents->wrapped_error->code);
    if (contents->message) summary += format("message {}; ", contents->message->explained.name);
    if (contents->launch) summary += format("launch {}; ", to_text(contents->launch->launch));
    for (const auto& finding : contents->findings) summary += format("finding {}; ", finding.message);
    return summary;
}

// Lines of CUDA's names and texts and of other words, with the noise and the line breaks that real logs have.
class RandomLog {
public:
    std::string line() {
        std::string text = std::exchange(rest_, {});
        for (auto count = below(4); count-- > 0;) text += phrase() + std::string{one_of(" | |: |, |_||(|\\n|\\t|[0m")};
        if (below(4) == 0) text.insert(below(text.size() + 1), one_of("\\u001b[31m|^[[K|[1;32m| |9"));
        if (below(4) != 0) return text;
        const auto cut = below(text.size() + 1);
        rest_ = text.substr(cut);
        return text.substr(0, cut);
    }

private:
    std::size_t below(std::size_t end) { return chance_() % end; }

    std::string_view one_of(std::string_view choices) {
        const auto all = split(choices, '|');
        return all[below(all.size())];
    }

    std::string phrase() {
        const auto& error = error_codes()[below(error_codes().size())];
        switch (below(6)) {
            case 0:
                return std::string{below(2) == 0 ? error.runtime_name : error.driver_name};
            case 1:
                return replaced(error.driver_name, "CUDA_", "");
            case 2:
                return std::string{error.cuda_text};
            case 3:
                return format(
                    "{} {} {}",
                    one_of("CUDA|cuda runtime|CUDA driver|CUDA API|cudaError_t|cuda_error|CUresult|cuInit|"
                           "cudaFree|cuBLAS|cudnnCreate|cuSPARSE|cusolver|cufftPlan1d|cuRAND|nvrtc|NCCL|NVRM: Xid|gpu"),
                    one_of("|error|failure|returned|failed|failed with status|returned code|status|is"),
                    below(2) == 0 ? below(16) : error.code);
            case 4:
                return format("{}{}", one_of("CUBLAS_STATUS_|cudnn_status_|CUFFT_|nccl|NCCL error: |"),
                              one_of("ALLOC_FAILED|BAD_PARAM_NULL|SystemError|invalid usage|internal error|SUCCESS"));
            default:
                return std::string{one_of(
                    "CUDA_EXCEPTION_5|CUDA Exception: Warp Out-of-range Address|Error invoking kernel: (700)|"
                    "kernel execution error (m: 1, n: 2, k: 3, error: 13)|========= Access at 0x1 is misaligned|"
                    "CUDA error|cuda:0|a.cu:3|GPUassert|/opt/cuda/lib|NCCL|block dims: 1x2x3|grid dimensions: 4x5x6|"
                    "block dimensions: 7x8x9|out of resource: threads, Required: 9, Hardware limit: 8|"
                    "threads per block exceeds kernel limit (9 > 8)|libcufft.so.1: cannot open shared object|"
                    "========= Leaked|block: [1], thread: [2]|Assertion `x` failed|invalid argument (run with "
                    "NCCL_DEBUG")};
        }
    }

    std::mt19937 chance_{1};
    std::string rest_;
};

}  // namespace

TEST_CASE("a name is trusted over CUDA's text, and that over a number") {
    CHECK(codes_in("CUDA error 2 (cudaErrorIllegalAddress): out of memory") == "700");
    CHECK(codes_in("cuda runtime error (4) : unspecified launch failure") == "719");
    CHECK(codes_in("CUDA error: unspecified launch failure in prior launch") == "53");
    CHECK(codes_in("CUDA error: operation not permitted when stream is capturing") == "900");
    CHECK(codes_in("GPUassert: invalid argument solver.cu 88") == "1");
    CHECK(codes_in("cuModuleLoad failed: Invalid ptx") == "218");
}

TEST_CASE("a bare number is ambiguous unless the driver returned it") {
    CHECK(codes_in("CUDA error 4 in main") == "4? 719?");
    CHECK(codes_in("cudaMemcpy failed with error code 77") == "700");
    CHECK(codes_in("cuCtxSynchronize returned 0x4") == "4");
    CHECK(codes_in("CUDA error at a.cu:76 code=209") == "209");
}

TEST_CASE("other programs' errors, and success, are left alone") {
    for (const auto* line :
         {"open: Invalid argument", "java.lang.Error: out of memory", "make: *** [cuda.o] Error 1",
          "CUDA error 0: no error", "error == cudaSuccess", "cuBLAS error 13 on cuda:0",
          "epoch 700: loss 0.1 on cuda:0", "CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling cublasSgemm",
          "CUDA kernel errors might be asynchronously reported at some other API call",
          "a.cu(12): error: identifier \"cudaError_t\" is undefined", "CUDA error", "cudaMalloc failed with code"}) {
        CHECK_MESSAGE(codes_in(line) == "", line);
    }
}

TEST_CASE("every error is found by its own text") {
    for (const auto& error : error_codes()) {
        if (error.code == 0 || error.cuda_text.empty()) continue;
        const auto found = contents_of(format("RuntimeError: CUDA error: {}", error.cuda_text)).errors;
        REQUIRE(found.size() == 1);
        CHECK(found[0].error->cuda_text == error.cuda_text);
    }
}

TEST_CASE("a launch's numbers are read in both of XLA's wordings") {
    const Launch expected{{2, 70000, 1}, {64, 2, 1}, 512};
    for (const auto* line :
         {"CUDA kernel: f with block dimensions: 64x2x1 and grid dimensions: 2x70000x1 and shared memory size: 512: x",
          "CUDA kernel: f; block dims: 64x2x1; grid dims: 2x70000x1; shared memory size: 512"}) {
        CHECK(contents_of(line).launch.value().launch == expected);
        CHECK(contents_of(line).launch.value().kernel == "f");
    }
    CHECK(!contents_of("block dimensions: 64x2 and grid dimensions: many").launch);
}

TEST_CASE("a library's own check gives a finding only if its numbers break the limit") {
    CHECK(contents_of("out of resource: shared memory, Required: 200, Hardware limit: 100.").findings.at(0).measure ==
          Measure{200, 100, Unit::bytes});
    CHECK(contents_of("Number of threads per block exceeds kernel limit (896 > 768).").findings.at(0).measure ==
          Measure{896, 768, Unit::threads});
    CHECK(contents_of("out of resource: shared memory, Required: 100, Hardware limit: 100.").findings.empty());
    CHECK(contents_of("out of resource: shared memory, Hardware limit: 100.").findings.empty());
}

TEST_CASE("lines lose their colours, and a long one comes in parts that cut no message") {
    std::istringstream log{"a\r\n\033[1;31mb\033[0m\rc\n" + std::string(16380, 'x') + " CUDA_ERROR_INVALID_PTX " +
                           std::string(50000, 'y')};
    std::string seen;
    for_each_line(log, [&](std::string_view line, std::uint64_t number) {
        CHECK(line.size() <= 16384);
        seen += line.size() == 1 ? format("{}{} ", number, line) : codes_in(line);
    });
    CHECK(seen == "1a 2b 2c 218");
}

TEST_CASE("the search hides no line from a recogniser that would find something in it") {
    LineReader searching;
    LineReader exhaustive{LineReader::Mode::exhaustive};
    RandomLog log;
    std::set<std::string> kinds;
    for (int i = 0; i < 30000; ++i) {
        const auto line = log.line();
        const auto expected = summary_of(exhaustive.read(line));
        const auto found = summary_of(searching.read(line));
        if (found != expected) FAIL(searching.line_before().text(), "\n", line, "\n", found, " is not ", expected);
        kinds.insert(expected.substr(0, expected.find(' ')));
    }
    CHECK(kinds == std::set<std::string>{"", "error", "finding", "launch", "message", "wrapped"});
}

TEST_CASE("a line that only names CUDA or a library goes to no recogniser") {
    LineReader reader;
    CHECK(!reader.read("step 700: loss 0.1 on cuda:0"));
    CHECK(!reader.read("node1:7:7 [0] NCCL INFO ncclCommInitRank comm 0x55 rank 1 cudaDev 1 - Init COMPLETE"));
    CHECK(!reader.read("ERROR: request 7 failed, and is tried again"));
}

TEST_CASE("a pattern's parts are found in order, by their letters alone, and across a line's end") {
    PatternSearch search{{"she*hers|his", "he", "===*ushers"}};
    using Indices = std::vector<std::size_t>;
    CHECK(search.next_line("his, she").patterns == Indices{1});
    CHECK(search.next_line("S-H-E 12 his").patterns == Indices{0, 1});
    CHECK(search.next_line("the ush").may_be_wrapped == false);
    const auto& wrapped = search.next_line("ers");
    CHECK(wrapped.patterns == Indices{0, 1, 2});
    CHECK(wrapped.may_be_wrapped);
    CHECK(search.next_line("h\xc5 @`{[").patterns.empty());
    CHECK_THROWS(PatternSearch{{"===*12"}});
}

TEST_CASE("a keyword is found wherever it lies in a line, and where two lines part it") {
    PatternSearch search{{"ab*abcabd*da"}};
    for (std::size_t before = 0; before < 20; ++before) {
        for (std::size_t after = 0; after < 20; ++after) {
            const auto padded = [&](const char* text) {
                return std::string(before, 'x') + text + std::string(after, 'x');
            };
            CHECK(search.next_line(padded("ab abc abcabd da")).patterns.size() == 1);
            CHECK(search.next_line(padded("da ab abcabd")).patterns.empty());
            search.next_line(std::string(before, 'x') + 'a');
            CHECK(search.next_line("b abcabd da" + std::string(after, 'x')).patterns.size() == 1);
        }
    }
}

TEST_CASE("a colour code, a no-break space or a word may lie across two of the blocks that are read") {
    for (std::size_t padding = 65520; padding <= 65536; ++padding) {
        std::istringstream log{std::string(padding, '\n') +
                               "a\033[31mb\xc2\xa0"
                               "c"};
        std::string seen;
        for_each_line(log, [&](auto line, auto number) { seen += format("{} {}", number - padding, line); });
        CHECK(seen == "1 ab c");
    }
}
