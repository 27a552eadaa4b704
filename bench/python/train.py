"""Trains a small transformer under PyTorch's allocators and Gantry's, and fails unless the losses are equal.

Batches vary in shape and are made on a side stream. Those of the commonest shape replay a CUDA graph.
Run it with the build's `python` folder on PYTHONPATH.
"""

import argparse
import multiprocessing
import random
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.attention

import gantry

WIDTH, HEADS, LAYERS = 512, 8, 4
GRAPH_SHAPE = (32, 128)
ALLOCATORS = ("default", "expandable", "gantry", "gantry kept")  # The last calls keep_stream.


class Result(NamedTuple):
    losses: list[float]
    step_seconds: float
    peak_reserved: int
    empty_seconds: float
    side_empty_seconds: float


def make_step() -> Callable[[Any], Any]:
    """Gives a function that takes one step of gradient descent on a batch, and returns its loss."""
    layers = [
        torch.nn.TransformerEncoderLayer(WIDTH, HEADS, dropout=0.0, batch_first=True) for _ in range(LAYERS)
    ]
    model = torch.nn.Sequential(*layers).cuda()
    weights = list(model.parameters())

    def step(batch: Any) -> Any:
        # The fused attention kernels sum their gradients in no fixed order.
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            loss = (model(batch) - batch.roll(1, 2)).square().mean()
        gradients = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            torch._foreach_add_(weights, gradients, alpha=-0.1)
        return loss.detach()

    return step


def capture(step: Callable[[Any], Any], side: Any) -> Callable[[Any], Any]:
    static_batch = torch.zeros(*GRAPH_SHAPE, WIDTH, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step(static_batch.normal_())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        static_loss = step(static_batch)

    def replay(batch: Any) -> Any:
        static_batch.copy_(batch)
        graph.replay()
        return static_loss.clone()

    return replay


def choose(allocator: str) -> None:
    if allocator.startswith("gantry"):
        gantry.use_in_torch()
    else:
        torch._C._accelerator_setAllocatorSettings(f"expandable_segments:{allocator == 'expandable'}")


def empty_seconds() -> float:
    return (
        statistics.median(timeit.repeat(lambda: torch.empty(1024, device="cuda"), number=1000, repeat=9))
        / 1000
    )


def train(allocator: str, steps: int) -> Result:
    choose(allocator)
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    if allocator == "gantry kept":
        gantry.keep_stream(side)
    step = make_step()
    replay = capture(step, side)
    draw = random.Random(0)
    shapes = [
        GRAPH_SHAPE if i % 4 == 0 else (draw.randint(8, 64), draw.randint(32, 384)) for i in range(steps)
    ]

    losses, passes = [], []
    for _ in range(4):  # The first is a warm-up.
        start = time.perf_counter()
        for shape in shapes:
            with torch.cuda.stream(side):
                batch = torch.randn(*shape, WIDTH, device="cuda")
            main.wait_stream(side)
            batch.record_stream(main)
            losses.append((replay if shape == GRAPH_SHAPE else step)(batch))
        torch.cuda.synchronize()
        passes.append((time.perf_counter() - start) / steps)

    if allocator.startswith("gantry"):
        peak = gantry.stats().peak_reserved
    else:
        peak = torch.cuda.max_memory_reserved()
        if any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot()) != (
            allocator == "expandable"
        ):
            raise RuntimeError(f"PyTorch did not switch to its {allocator} mode")
    with torch.cuda.stream(side):
        side_empty = empty_seconds()
    return Result(
        torch.stack(losses).tolist(), statistics.median(passes[1:]), peak, empty_seconds(), side_empty
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=24, help="steps in each of four passes")
    steps = parser.parse_args().steps
    if steps < 1:
        parser.error("--steps must be at least 1")

    print(
        f"{'allocator':12}{'step':>10}{'peak reserved':>16}{'torch.empty':>14}{'on a side stream':>18}  loss"
    )
    results = []
    for allocator in ALLOCATORS:
        with multiprocessing.get_context("fork").Pool(
            1
        ) as process:  # An allocator is chosen once in a process.
            result = process.apply(train, (allocator, steps))
        results.append(result)
        print(
            f"{allocator:12}{result.step_seconds * 1e3:7.2f} ms{result.peak_reserved / 2**20:12.0f} MiB"
            f"{result.empty_seconds * 1e6:11.2f} us{result.side_empty_seconds * 1e6:15.2f} us"
            f"  {result.losses[0]:.6f} to {result.losses[-1]:.6f}",
            flush=True,
        )
    equal = all(result.losses == results[0].losses for result in results)
    verdict = "the losses are equal" if equal else "THE LOSSES DIFFER"
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: {verdict}")
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
