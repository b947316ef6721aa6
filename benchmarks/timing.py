"""Timing, and Markdown tables of the results."""

import statistics
import time


def seconds(work, repeats=7, warm=True):
    """The median wall time."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def once(work):
    """The wall time of one call, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def duration(value):
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ratio_row(work, peer, ours, *, at_least=False):
    more = "over " if at_least else ""
    times = peer / ours
    shown = f"{times:,.0f}" if times >= 10 else f"{times:.1f}"
    row(work, more + duration(peer), duration(ours), f"{more}{shown}x")
