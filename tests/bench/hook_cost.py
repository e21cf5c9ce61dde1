"""hook_cost.py LAUNCHCHECK [PROCESSES] [SECONDS] [HOOKS]: what the hooks cost PyTorch, with a 95% confidence interval.

Two processes differ by more than the cost. So this turns the hooks on and off inside each process, at random and about
every millisecond, by rewriting the pointers that lead to them. HOOKS is a pattern for the names of those to turn on.
The last line has them off on both sides, which shows how near to 0 the method comes.

It needs `nm`, and a library that has its symbols. It does not see what launchcheck's own thread costs the program:
pytorch_cost.py does.
"""

import ctypes
import json
import os
import random
import re
import statistics
import struct
import subprocess
import sys
import time

import numpy as np

WORK = ["eager generation", "compiled training", "eager generation beside a second stream", "with no hooks"]
# Where a hook keeps the function that it passes its call on to. See struct Targets.
TARGET_OF_ENTRY = {"linked": 24, "handed_out": 48, "handed_out<0ul>": 48, "handed_out<1ul>": 56}
TARGET_OF_FUNCTION = {
    "report_block": "real_report",
    "allocate_tensor": "real_allocate",
    "execute_backward": "real_execute",
}


def word_at(address):
    return ctypes.c_uint64.from_address(address)


class Module(ctypes.Structure):
    _fields_ = [
        ("base", ctypes.c_uint64),
        ("path", ctypes.c_char_p),
        ("headers", ctypes.c_uint64),
        ("count", ctypes.c_uint16),
    ]


def loaded_modules():
    """Each one's base, and the start and the words of each of its segments of data."""
    modules = {}

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(Module), ctypes.c_size_t, ctypes.c_void_p)
    def add(pointer, _size, _context):
        load, writable, module = 1, 2, pointer.contents
        headers = struct.iter_unpack("=II8xQ16xQ8x", ctypes.string_at(module.headers, 56 * module.count))
        data = [(module.base + at, size) for kind, flags, at, size in headers if kind == load and flags & writable]
        modules[module.path.decode()] = module.base, [(start // 8 * 8, size // 8) for start, size in data]
        return 0

    ctypes.PyDLL(None).dl_iterate_phdr(add, None)
    return modules


def hooks_in(library, base):
    """Each hook's name and target, by its address."""
    lines = subprocess.check_output(["nm", "--demangle", "--defined-only", library], text=True).splitlines()
    symbols = [(line[19:].replace("(anonymous namespace)::", ""), base + int(line[:16], 16)) for line in lines]
    address_of = dict(symbols)
    targets = {re.search(r"Row_(\w+)", name)[1]: at for name, at in symbols if name.endswith(">::targets")}
    hooks = {}
    for name, at in symbols:
        if entry := re.search(r"Row_(\w+).*::(?:hot_)?(linked|handed_out(?:<.ul>)?)\(.*\)$", name):
            hooks[at] = entry[1], word_at(targets[entry[1]] + TARGET_OF_ENTRY[entry[2]]).value
        elif (function := re.match(r"launchcheck::(\w+)\(.*\)$", name)) and function[1] in TARGET_OF_FUNCTION:
            hooks[at] = function[1], word_at(address_of["launchcheck::" + TARGET_OF_FUNCTION[function[1]]]).value
    return {at: hook for at, hook in hooks.items() if hook[1]}


class Switch:
    def __init__(self, pattern):
        modules = loaded_modules()
        ours = next(each for each in modules if each.endswith("/liblaunchcheck.so"))
        hooks = hooks_in(ours, modules.pop(ours)[0])
        page = os.sysconf("SC_PAGESIZE")
        self.slots = []
        for start, count in (segment for _, segments in modules.values() for segment in segments):
            words = np.frombuffer((ctypes.c_uint64 * count).from_address(start), np.uint64)
            for index in np.flatnonzero(np.isin(words, np.array([*hooks], np.uint64))).tolist():
                slot = word_at(start + 8 * index)
                ctypes.CDLL(None).mprotect(ctypes.c_void_p((start + 8 * index) // page * page), page, 3)
                name, target = hooks[slot.value]
                self.slots.append((slot, (target, slot.value if re.search(pattern, name) else target)))

    def turn(self, is_on):
        for slot, values in self.slots:
            slot.value = values[is_on]


class Trial:
    """Times the calls of a function in threes. Each three is on or off, and its first call only warms the caches."""

    def __init__(self):
        self.turn = lambda is_on: None
        self.calls = []

    def timed(self, function):
        def call(*arguments, **keywords):
            is_on = self.calls[-1][0] if len(self.calls) % 3 else random.random() < 0.5
            if len(self.calls) % 3 == 0:
                self.turn(is_on)
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            self.calls.append((is_on, time.perf_counter() - start))
            return result

        return call

    def cost(self, work, seconds):
        """Compares each three with the next, where one is on and the other off."""
        self.calls = []
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            work()
        threes = [(is_on, b + c) for (is_on, _), (_, b), (_, c) in zip(*[iter(self.calls)] * 3)]
        pairs = [
            (a, b) if is_on else (b, a)
            for (is_on, a), (next_is_on, b) in zip(threes, threes[1:])
            if is_on != next_is_on
        ]
        return statistics.median(on / off for on, off in pairs) - 1


def serve(seconds, pattern):
    from pytorch_workloads import Workloads

    work, trial = Workloads(), Trial()
    for layer in work.llama.model.layers:
        layer.forward = trial.timed(layer.forward)
    steps = [lambda: work.generate(16), trial.timed(work.train), lambda: work.generate_beside_a_stream(16)]
    for step in steps[:2] * 8:
        step()
    switch = Switch(pattern)
    costs = []
    for step, turn in [*((each, switch.turn) for each in steps), (steps[0], lambda is_on: switch.turn(False))]:
        trial.turn = lambda is_on: switch.turn(True)
        step()
        print(flush=True)
        input()
        trial.turn = turn
        costs.append(trial.cost(step, seconds))
    print(json.dumps(costs), flush=True)


def compare(tool, count="6", seconds="10", pattern=""):
    words = [tool, "run", "--quiet", sys.executable, "-X", "faulthandler", __file__, "--serve", seconds, pattern]
    variables = {**os.environ, "OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables)
    processes = [subprocess.Popen(words, **pipes) for _ in range(int(count))]
    for _ in WORK:
        for process in processes:
            process.stdout.readline()
        for process in processes:
            print(file=process.stdin, flush=True)
    results = [json.loads(process.communicate()[0]) for process in processes]
    for name, costs in zip(WORK, zip(*results)):
        # Student's t, for 6 processes.
        doubt = 2.6 * statistics.stdev(costs) / len(costs) ** 0.5
        print(f"{name}: {statistics.mean(costs):+.2%} ± {doubt:.2%}")


if sys.argv[1] == "--serve":
    serve(float(sys.argv[2]), sys.argv[3])
else:
    compare(*sys.argv[1:])
