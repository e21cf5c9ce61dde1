"""`explain` on what libraries, frameworks and tools print around CUDA. The lines are model-written, in their words."""

import json
import random
import re
from pathlib import Path

import pytest
from running import configured, execute, launchcheck
from toolkit import INCLUDE

ASSERT = "Loss.cu:250: forward: block: [0,0,0], thread: [3,0,0] Assertion `t >= 0 && t < n_classes` failed."

# A line, the name of its message, and what its notes must say.
MESSAGES = [
    ("CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate", "CUBLAS_STATUS_ALLOC_FAILED", "may be only the messenger"),
    ("cuBLAS error 15 at gemm.cu:88", "CUBLAS_STATUS_NOT_SUPPORTED", ""),
    ("cufftExecC2C failed with status 6", "CUFFT_EXEC_FAILED", "messenger"),
    ("cuDNN error: CUDNN_STATUS_BAD_PARAM_NULL_POINTER", "CUDNN_STATUS_BAD_PARAM_NULL_POINTER", ""),
    ("cudnn status 8", "CUDNN_STATUS_EXECUTION_FAILED", "messenger"),
    ("cudnn status 5003", "CUDNN_STATUS_EXECUTION_FAILED_CUDART", "messenger"),
    ("cusparse error: 9", "CUSPARSE_STATUS_ZERO_PIVOT", ""),
    ("cusolver error: 9", "CUSOLVER_STATUS_NOT_SUPPORTED", ""),
    ("ncclSystemError: System call failed.", "ncclSystemError", ""),
    ("NCCL error in: a.cpp:12, invalid usage (run with NCCL_DEBUG=WARN for details)", "ncclInvalidUsage", ""),
    ("[91.2] NVRM: Xid (PCI:0000:01:00 GPU-I:05): 94, pid=7194, Contained", "Xid 94", "hardware or the driver"),
    ("kernel: NVRM: Xid (0000:01:00): 13, 0005 00000000", "Xid 13", "a bug in the program"),
    ("XID 48 was detected on GPU 2", "Xid 48", "hardware or the driver"),
    ("Xid 177", "Xid 177", ""),
    (ASSERT, "failed assertion", "class label"),
    ("========= Invalid __global__ write of size 4 bytes", "invalid global access", ""),
    ("========= Invalid __shared__ read of size 4 bytes", "invalid shared access", ""),
    ("========= Invalid __local__ read of size 4 bytes", "invalid local access", ""),
    ("========= Error: Race reported between Write access at k()+0x90", "race", ""),
    ("========= Error: Potential RAW hazard detected at __shared__ 0x0", "hazard", ""),
    ("========= Uninitialized __global__ memory read of size 4 bytes", "uninitialized read", ""),
    ("========= Barrier error detected. Divergent thread(s) in block", "barrier error", ""),
    ("========= Leaked 1,024 bytes at 0x7f00", "leak", ""),
    ("The NVIDIA driver on your system is too old (found version 12020).", "driver too old", "CUDA 12.2"),
    ("Found no NVIDIA driver on your system.", "no driver", ""),
    ("No CUDA GPUs are available", "no GPU", ""),
    ("Torch not compiled with CUDA enabled", "built without CUDA", ""),
    ("but a CUDA-enabled jaxlib is not installed. Falling back to cpu.", "built without CUDA", ""),
    (
        "CUDA capability sm_61 is not compatible with the current PyTorch installation.",
        "not built for this GPU",
        "12 or",
    ),
    ("The detected CUDA version (11.8) mismatches the version that was used to compile", "toolkit mismatch", ""),
    ("Cannot re-initialize CUDA in forked subprocess.", "forked process", ""),
    ("Watchdog caught collective operation timeout: (SeqNum=7, Timeout(ms)=30000)", "collective timed out", "30 s in"),
    ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1610612736 bytes.", "out of memory", "1.50 GiB"),
    ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9.99GiB.", "out of memory", "9.99 GiB"),
    ("Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.3.0.", "cuDNN mismatch", "needs 9.3.0,"),
    ("Failed to initialize NVML: Driver/library version mismatch", "driver mismatch", ""),
    ("OSError: libcuda.so.1: cannot open shared object file", "libcuda.so is missing", ""),
    ("OSError: /opt/lib/libcublas.so.11: cannot open shared object file", "libcublas.so.11 is missing", ""),
    ("nvcc fatal   : Unsupported gpu architecture 'compute_89'", "unsupported architecture", "11.8 or later"),
    ("Your installed torch==2.16.0+cu126 does not include kernels for this GPU.", "not built for this GPU", ""),
    ("No published PyTorch CUDA builds for release 2.16.0 support this GPU.", "not built for this GPU", ""),
    ("NCCL failure 8 in allreduce", "ncclTimeout", ""),
    ("ncclCommGetAsyncError gave ncclTimeout (8)", "ncclTimeout", ""),
    ("curandGenerateNormal: CURAND_STATUS_LENGTH_NOT_MULTIPLE", "CURAND_STATUS_LENGTH_NOT_MULTIPLE", ""),
    ("curandGenerateUniform failed with status 201", "CURAND_STATUS_LAUNCH_FAILURE", "messenger"),
    ("NVRTCError: NVRTC_ERROR_COMPILATION (6)", "NVRTC_ERROR_COMPILATION", ""),
    ("nvrtcCompileProgram returned error 11", "NVRTC_ERROR_INTERNAL_ERROR", ""),
    ("!!!! kernel execution error. (m: 768, n: 4, k: 3072, error: 13)", "CUBLAS_STATUS_EXECUTION_FAILED", "probably"),
    ("Xid 8", "Xid 8", "a bug in the program"),
    ("NVRM: Xid (PCI:0000:01:00): 8, pid=1201, Channel 00000010", "Xid 8", "a bug in the program"),
    ("=========     Address 0x7f0000000001 is misaligned", "misaligned access", ""),
    ("=========     Access to 0x7f0000000001 is misaligned", "misaligned access", ""),
    ("========= Misaligned shared or local address", "misaligned access", ""),
    ("========= Out-of-range shared or local address", "invalid shared or local access", ""),
    ("Error: Failed to initialize the TMA descriptor A_desc", "tensor map refused", ""),
    ("Error: Failed to initialize the TMA descriptor 1", "tensor map refused", ""),
    ("Error: Failed to initialize the TMA descriptor 700", "tensor map refused", "fault of an earlier kernel"),
    ("ptxas fatal   : Value 'sm_110a' is not defined for option 'gpu-name'", "unsupported architecture", "13.0 or"),
    (
        "ptxas k.ptx, line 9; error   : Feature 'elect' requires PTX ISA .version 8.0 or later",
        "PTX version too old",
        "",
    ),
    (
        "ptxas error : Entry function 'k' uses too much local data (0x90000 bytes, 0x80000 max)",
        "too much local memory",
        "589824",
    ),
    ("ptxas fatal   : Register allocation failed with register count of '24'.", "too few registers", ""),
    ("nvlink error   : Undefined reference to '_Z1fv' in 'a.o'", "undefined reference", ""),
    ("nvrtc: error: invalid value for --gpu-architecture (-arch)", "unsupported architecture", ""),
    ("nvrtc: error: failed to open libnvrtc-builtins.so.13.0.", "builtins are missing", ""),
    ('error: could not open source file "cuda_fp16.h" (no directories in search list)', "header not found", ""),
    ("is considered a host function, and host functions are not allowed in JIT mode.", "host function", ""),
]

INNOCENT = [
    "node1:77:77 [0] NCCL INFO NET/Plugin: libnccl-net.so: cannot open shared object file: No such file or directory",
    "node1:77:90 [0] NCCL INFO ncclCommInitRank comm 0x55 rank 1 nranks 8 cudaDev 1 - Init COMPLETE",
    "cublasCreate returned CUBLAS_STATUS_SUCCESS; cuBLAS status 0; cuDNN version 9; cudnn_enabled status 1",
    "ImportError: libGL.so.1: cannot open shared object file",
    "postgres: error: could not access status of transaction, xid 48",
    "========= ERROR SUMMARY: 0 errors",
    "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)",
    "main.c:9: main: Assertion `n > 0' failed.",
    "cudaGetDeviceCount returned 4 GPUs",
    "ld: error: file not found: /opt/cuda/lib64/libfoo.a",
    "conda: out of memory while extracting cuda-nvcc-12.4.conda",
    "training on cuda:0\nopen: invalid argument",
    'config: ncclTimeout=600, {"ncclTimeout": 30}, NCCL_TIMEOUT 1800, nccl_timeout_s 5',
    "curandCreateGenerator returned CURAND_STATUS_SUCCESS; cuRAND status 0; NVRTC version 13; NVRTC_SUCCESS",
    "NVRTC error: 2 errors detected in the compilation",
    "ptxas info    : Used 32 registers, 49152 bytes smem, 0 bytes spill stores",
    "ptxas warning : Unresolved extern variable 'x' in whole program compilation, ignoring extern qualifier",
    "main.cpp:(.text+0x9): undefined reference to `f()'",
    "Error invoking kernel computeForces: clEnqueueNDRangeKernel (-5)",
    "Error invoking kernel: hipErrorIllegalAddress (700)",
    "jupyter: Error launching kernel 3 on port 700",
    "Kernel execution error: 13",
    "runtime error: load of misaligned address 0x55 for type 'int'; the address 0x55 is misaligned",
    "test_warp_assert passed on cuda:0; warp illegal address test skipped",
    "CUDA_EXCEPTION_HANDLER=1 CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1",
]


def explain(log):
    Path("log").write_text(log + "\n")
    result = launchcheck("explain", "log", "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def notes_of(message):
    return " ".join(message.get("notes", []))


@pytest.mark.parametrize(("line", "name", "note"), MESSAGES, ids=[each[1] for each in MESSAGES])
def test_a_message_is_known_in_a_log_and_when_it_is_typed(line, name, note):
    for answer in (explain(line), json.loads(launchcheck("explain", "--format", "json", "--", line).stdout)):
        (message,) = answer["messages"]
        assert (message["name"], note in notes_of(message), bool(note)) == (name, True, "notes" in message)


@pytest.mark.parametrize("log", INNOCENT, ids=range(len(INNOCENT)))
def test_an_innocent_line_is_left_alone(log):
    answer = explain(log)
    assert answer["errors"] + answer["messages"] == []


@pytest.mark.parametrize(
    "log",
    [
        json.dumps({"log": "failed:\nCUDA_ERROR_ILLEGAL_ADDRESS\t1"}),
        json.dumps("got \x1b[1;31mcudaErrorIllegalAddress\x1b[0m"),
        "CUDA error: an illegal memory\n    access was encountered",
        "CUDA error: an illegal memory acc\ness was encountered",
        "CUDA error:\nan illegal memory access was encountered",
        "cudaMemcpy returned 700 in main",
    ],
    ids=range(6),
)
def test_an_error_is_found_once_when_it_is_escaped_or_wrapped(log):
    assert [(each["code"], each["count"]) for each in explain(log)["errors"]] == [(700, 1)]


def test_a_library_is_the_messenger_of_the_first_fault_in_the_log():
    lines = ["CUBLAS_STATUS_EXECUTION_FAILED", "CUDA error: device-side assert triggered", ASSERT, "CUFFT_INVALID_SIZE"]
    cublas, _, cufft = explain("\n".join(lines))["messages"]
    assert ("line 2 reports a fault" in notes_of(cublas), notes_of(cufft)) == (True, "")


@pytest.mark.parametrize(
    ("wanted", "free", "tensors", "unused", "verdict"),
    [
        (81, 1, 60, 1, "That one tensor of 81.00 GiB is larger than the whole GPU"),
        (2, 1, 60, 18, "Its pool has 18.00 GiB unused"),
        (2, 1, 20, 1, "58.00 GiB is in use outside"),
        (2, 1, 77, 1, "Use a smaller batch"),
    ],
)
def test_pytorchs_numbers_tell_why_memory_ran_out(wanted, free, tensors, unused, verdict):
    start = f"CUDA out of memory. Tried to allocate {wanted}.00 GiB"
    newer = (
        f"{start}. GPU 0 has a total capacity of 80.00 GiB of which {free * 1024}.00 MiB is free. Of the allocated "
        f"memory {tensors}.00 GiB is allocated by PyTorch, and {unused}.00 GiB is reserved by PyTorch but unallocated."
    )
    older = (
        f"{start} (GPU 0; 80.00 GiB total capacity; {tensors}.00 GiB already allocated; {free}.00 GiB free; "
        f"{tensors + unused}.00 GiB reserved in total by PyTorch)"
    )
    for line in (newer, older):
        notes = explain(line)["messages"][0]["notes"]
        assert len(notes) <= 2 and notes[-1].startswith(verdict)


@pytest.mark.parametrize(
    "header", ["cublas_api.h", "cusparse.h", "cusolver_common.h", "cufft.h", "curand.h", "nvrtc.h"]
)
def test_a_status_has_the_number_that_its_header_gives_it(header):
    if not (INCLUDE / header).exists():
        pytest.skip("the toolkit lacks this library")
    pattern = r"^\s*((CU[A-Z]+?|NVRTC)_(?:STATUS_|ERROR_|(?<=CUFFT_))\w+)\s*=\s*(\w+),? *(?:///.*)?$"
    named = []
    for name, library, number in re.findall(
        pattern, (INCLUDE / header).read_text().partition("} cufftResult")[0], re.M
    ):
        if found := explain(f"{library} error {int(number, 0)}")["messages"]:
            named.append((found[0]["name"], name))
    assert len(named) > 6 and all(ours == theirs for ours, theirs in named)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("Error invoking kernel: (700)", 700),
        ("Exception: Error launching kernel sum_v2: 719", 719),
        ("Error: Failed to initialize the TMA descriptor 716", 716),
        ("Error: Failed to initialize the TMA descriptor 1", None),
    ],
)
def test_a_kernels_failure_is_known_by_its_number_with_no_word_of_cuda(line, code):
    assert [each["code"] for each in explain(line)["errors"]] == ([code] if code else [])


@pytest.mark.parametrize(
    ("line", "name", "code"),
    [
        ('Thread 1 "a" received signal CUDA_EXCEPTION_1, Lane Illegal Address.', "1, Lane Illegal Address", 700),
        ("CUDA_EXCEPTION_14", "14, Warp Illegal Address", 700),
        ("CUDA Exception: Warp Out-of-range Address", "5, Warp Out of range Address", 700),
        ("CUDA Exception: Warp Illegal Instruction", "4, Warp Illegal Instruction", 715),
        ("CUDA Exception: Warp Illegal Instruction Parameter", "27, Warp Illegal Instruction Parameter", 715),
        ("========= Warp misaligned address", "6, Warp Misaligned Address", 716),
        ("received signal CUDA_EXCEPTION_17", "17, Cluster target block not present", None),
    ],
)
def test_an_exception_gives_its_meaning_and_the_programs_error(line, name, code):
    answer = explain(line)
    assert [each["name"] for each in answer["messages"]] == [f"CUDA_EXCEPTION_{name}"]
    assert [each["code"] for each in answer["errors"]] == ([code] if code else [])


def test_each_exception_is_found_by_its_number_and_by_its_name():
    names = [each["name"] for each in explain("\n".join(f"CUDA_EXCEPTION_{i}" for i in range(40)))["messages"]]
    by_name = explain("\n".join(f"CUDA Exception: {name.partition(', ')[2]}" for name in names))["messages"]
    assert (len(names), [each["name"] for each in by_name]) == (36, names)


@pytest.mark.parametrize(
    ("distance", "note"),
    [
        ("10,000,000,000 bytes before", "9.31 GiB before the nearest allocation. That is no off-by-one."),
        ("17179869184 bytes after", "16.00 GiB past the end of the nearest allocation. That is no off-by-one."),
        ("4 bytes before", "4 bytes before the nearest allocation. Look for an index below 0"),
        ("4,096 bytes after", "Look for an off-by-one"),
        ("4,097 bytes after", "Look for a wrong size or stride"),
        ("2,000,000 bytes after", "Look for a wrong size or stride"),
    ],
)
def test_the_sanitizers_distance_tells_the_kind_of_bad_index(distance, note):
    detail = f"=========     and is {distance} the nearest allocation at 0x7f00 of size 2,097,152 bytes"
    report = (
        f"========= Invalid __global__ read of size 4 bytes\n=========     Address 0x10 is out of bounds\n{detail}\n"
    )
    for log, count in ((report * 2, 2), (detail, 1), (report.replace("\n", " "), 1)):
        (message,) = explain(log)["messages"]
        assert (message["name"], message["count"], note in notes_of(message)) == ("invalid global access", count, True)


@pytest.mark.parametrize(
    ("typed", "field", "text"),
    [
        ("715", "errors", "tensor map that is bad"),
        ("unspecified launch failure", "errors", "stack overflowed"),
        ("Xid 8", "messages", "watchdog stopped a kernel"),
        ("Xid 109", "messages", "from one context to another"),
        ("Failed to initialize the TMA descriptor Q_desc", "messages", "tensor-map"),
    ],
)
def test_an_answer_names_its_cause(typed, field, text):
    assert text in json.dumps(json.loads(launchcheck("explain", typed, "--format", "json").stdout)[field])


def kernel_ptx(declarations="", body="", version="8.0", target="sm_80"):
    return f".version {version}\n.target {target}\n.address_size 64\n{declarations}\n.entry k() {{\n{body}\nret;\n}}\n"


@pytest.mark.parametrize(
    ("ptx", "name", "note"),
    [
        (
            kernel_ptx(body=".shared .b8 s[80000]; st.volatile.shared.b8 [s], 1;"),
            "too much shared memory",
            "80000 bytes, and the limit is 49152",
        ),
        (kernel_ptx(".visible .const .b8 c[80000];"), "too much constant memory", "the limit is 65536"),
        (kernel_ptx(".entry big(.param .b8 p[40000]) { ret; }", version="8.1"), "parameters too large", ""),
        (kernel_ptx(".extern .func f();", "call f;"), "unresolved function", ""),
        (kernel_ptx(body="wgmma.fence.sync.aligned;"), "instruction not on this target", ""),
        (kernel_ptx(body="no such words;"), "syntax error", ""),
        (kernel_ptx(version="99.0"), "PTX too new", ""),
        (kernel_ptx(target="sm_90"), "PTX for a newer GPU", ""),
    ],
    ids=range(8),
)
def test_what_the_real_ptxas_prints_is_known(ptx, name, note):
    Path("k.ptx").write_text(ptx)
    printed = execute(Path(configured("NVCC")).with_name("ptxas"), "--gpu-name=sm_80", "k.ptx").stderr
    (message,) = explain(printed)["messages"]
    assert (message["name"], note in notes_of(message)) == (name, True)


def test_lines_that_are_cut_and_spliced_never_crash_it():
    chance = random.Random(1)
    lines = [each[0] for each in MESSAGES] + INNOCENT + ["out of memory. Tried to allocate 1 GiB ty of nan is free"]

    def piece():
        line = chance.choice(lines)
        cut = chance.randrange(len(line))
        return chance.choice([line[:cut], line[cut:], line])

    assert explain("\n".join(piece() + chance.choice(["", piece()]) for _ in range(20000)))["messages"]
