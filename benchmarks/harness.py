"""Timing, data and reporting that the benchmarks share."""

import contextlib
import multiprocessing
import os
import signal
import statistics
import subprocess
import sysconfig
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks.fresh import load_kernels

# A call is repeated for this many seconds, or until there have been this many calls, unless the first is this long.
REPEAT_FOR, MOST_CALLS, LONGEST_REPEATED = 0.25, 16, 0.75
# A forked process gets these seconds beyond its limit, to touch its memory and start its threads.
COLD_START = 0.1
PROGRAM = Path(sysconfig.get_path("scripts")) / "hyperrefine"


def prepare(arguments):
    """Put this process in the steady state, in which the kernels are loaded and used for any work that can use them."""
    global MOST_CALLS
    load_kernels()
    if arguments.smoke:
        MOST_CALLS = 2


def stopwatch(function):
    """The seconds that one call takes, and its answer."""
    start = time.perf_counter()
    answer = function()
    return time.perf_counter() - start, answer


def timed(function):
    """The steady time of a call, and its answer."""
    seconds, answer = stopwatch(function)
    return _repeated(function, seconds), answer


def _repeated(function, first):
    """The median time of further calls. The first warms the caches, and counts only if it is too long to repeat."""
    times = []
    while first < LONGEST_REPEATED and len(times) + 1 < MOST_CALLS and sum(times) < REPEAT_FOR:
        times.append(stopwatch(function)[0])
    return statistics.median(times or [first])


def timed_within(function, limit, judge=lambda answer: answer, worth_repeating=lambda verdict: True):
    """As `timed`, in a forked process. If the first call passes the limit, it is stopped and the time is infinite.

    An answer that is itself a function is called, and `judge` turns the answer into the verdict that is returned in its
    place. Neither is timed.
    """

    def work():
        os.setsid()
        seconds, answer = stopwatch(function)
        sender.send("in time")
        verdict = judge(answer() if callable(answer) else answer)
        sender.send((_repeated(function, seconds) if worth_repeating(verdict) else seconds, verdict))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    sender.close()  # so that a child which crashes raises EOFError here
    try:
        return receiver.recv() if receiver.poll(limit + COLD_START) and receiver.recv() else (np.inf, None)
    finally:
        child.kill()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # any program that it started
        child.join()


def peak_memory(function):
    """The most bytes that a call holds at once in Python and NumPy."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run_watched(command):
    """A process's seconds, the peak of its memory that is not file cache, and its output."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output)
        while process.poll() is None:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(1024 * int(line.split()[1]) for line in lines if line.startswith("RssAnon"))])
            time.sleep(0.01)
        output.seek(0)
        return time.perf_counter() - start, peak, output.read()


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def milliseconds(seconds):
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"


def times(ratio):
    return f"{ratio:.2f}×" if ratio < 1.095 else f"{ratio:,.1f}×"


def report_targets(targets):
    """Print (what, target, measured, met) for each, and return the exit code."""
    heading("Target", "Wanted", "Measured", "Met")
    missed = 0
    for *cells, met in targets:
        row(*cells, "yes" if met else "NO")
        missed |= not met
    return missed


def lead_of(what, wanted, ratio):
    """A target for `report_targets`: a lead over the peers is at least `wanted`."""
    return what, f"{wanted}×", times(ratio), ratio >= wanted


def at_least(what, wanted, slow, fast):
    """A target for `report_targets`: the ratio of two times is at least `wanted`."""
    return what, f"at least {wanted}×", f"{slow / fast:.1f}× ({slow:.3g} s, {fast:.3g} s)", slow >= wanted * fast


def at_most(what, wanted, slow, fast, unit=" s"):
    """A target for `report_targets`: the ratio of two figures is at most `wanted`."""
    return what, f"at most {wanted}×", f"{slow / fast:.2f}× ({slow:.3g}{unit}, {fast:.3g}{unit})", slow <= wanted * fast


def headline(label, *leads):
    """Offer the chart these ratios of a peer's time to ours, one for each problem. Call it between tables."""
    print(f"\n<!-- headline: {label}: {' '.join(f'{lead:.3g}' for lead in leads)} -->", flush=True)
