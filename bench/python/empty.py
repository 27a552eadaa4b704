"""Times torch.empty and cupy.empty on each kind of stream, under their own allocators and Gantry's.

Run it with the build's `python` folder on PYTHONPATH.
"""

import functools
import os
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import cupy
import torch
from allocators import ALLOCATORS, describe_machine, process_with

import gantry

STREAMS = ("default", "side", "external")
ROUNDS, CALLS = 41, 1000


def seconds_of(call: Callable[[], object]) -> float:
    return timeit.timeit(call, number=CALLS) / CALLS


@functools.cache
def stream_of(library: str, kind: str) -> Any:
    """An external stream is one that the other library made."""
    if kind == "default":
        return torch.cuda.default_stream() if library == "torch" else cupy.cuda.Stream.null
    if kind == "side":
        return torch.cuda.Stream() if library == "torch" else cupy.cuda.Stream(non_blocking=True)
    if library == "torch":
        return torch.cuda.ExternalStream(cupy.cuda.runtime.streamCreate())
    return cupy.cuda.Stream.from_external(torch.cuda.Stream())


def time_torch(kind: str) -> float:
    with torch.cuda.stream(stream_of("torch", kind)):
        return seconds_of(lambda: torch.empty(1024, device="cuda"))


def time_cupy(allocator: str, kind: str) -> float:
    if allocator == "gantry":
        gantry.use_in_cupy()
    else:
        cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
    with stream_of("cupy", kind):
        return seconds_of(lambda: cupy.empty(1024))


def report(call: str, allocators: tuple[str, ...], measure: Callable[[str, str], float]) -> None:
    """The allocators take turns. The last is Gantry, and the ratio is the best of the others over it."""
    print(f"{call:16}{''.join(f'{allocator:>13}' for allocator in allocators)}   ratio")
    for kind in STREAMS:
        rounds = [[measure(allocator, kind) for allocator in allocators] for _ in range(ROUNDS)]
        medians = [statistics.median(times) for times in zip(*rounds)]
        figures = "".join(f"{seconds * 1e6:10.2f} us" for seconds in medians)
        print(f"  {kind:14}{figures}{min(medians[:-1]) / medians[-1]:7.2f}x", flush=True)


def main() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Cores differ by more than the allocators do.
    processes = {allocator: process_with(allocator) for allocator in ALLOCATORS}
    report("torch.empty", ALLOCATORS, lambda name, kind: processes[name].submit(time_torch, kind).result())
    report("cupy.empty", ("default", "gantry"), time_cupy)
    print(f"{describe_machine()}, CuPy {cupy.__version__}")


if __name__ == "__main__":
    main()
