"""What the benchmarks share: processes, interleaved rounds and tables."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
PEPPY = Path(sys.executable).with_name("peppy")
ROUNDS = 5


class Started(NamedTuple):
    address: str
    """The last word of its first line."""
    process: psutil.Popen

    def cpu_seconds(self):
        # Linux's clock for that process. `cpu_times` counts only hundredths of a second.
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def resident_mib(self):
        return self.process.memory_info().rss / 2**20


@contextmanager
def started(*command):
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Started(process.stdout.readline().split()[-1], process)
        finally:
            process.terminate()


def script(name, *arguments):
    return sys.executable, HERE / name, *arguments


def serving(exposures, folder, endpoint):
    """The command that serves these, with the provider of `robot.py`."""
    link = ("--link", "load=load_inst@robot", "--connect", endpoint)
    return PEPPY, "mcp", "run", *exposures, "--contracts", folder, *link


def timed(expected, *command, input=None, status=0):
    """The seconds that a new process takes, if it gives the right result."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), input=input, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    assert done.returncode == status and expected in done.stdout, done.stdout[:1000] + done.stderr
    return seconds


def in_turns(*measures, rounds=ROUNDS):
    """The median of each. They take turns, so that a slow spell of the machine hits all."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(each) for each in zip(*results, strict=True)]


def measure(one_round, sizes, noun):
    """Print the medians of interleaved rounds, and give every time by label and size."""
    times = {}
    for _ in range(ROUNDS):
        for size in sizes:
            for label, seconds in one_round(size):
                times.setdefault(label, {}).setdefault(size, []).append(seconds)
    print_head("Seconds", *(f"{size:,} {noun}" for size in sizes))
    for label, row in times.items():
        print_row(label, *(f"{median(row[s]):.2f}" if s in row else "not run" for s in sizes))
    return times


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*titles):
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
