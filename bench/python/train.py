"""Trains a small transformer under PyTorch's allocators and Gantry's, and fails unless the losses are equal.

Batches vary in shape and are made on a side stream. Those of the commonest shape replay a CUDA graph.
Run it with the build's `python` folder on PYTHONPATH.
"""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.attention
from allocators import ALLOCATORS, describe_machine, process_with

WIDTH, HEADS, LAYERS = 512, 8, 4
GRAPH_SHAPE = (32, 128)


class Result(NamedTuple):
    losses: list[float]
    step_seconds: float
    peak_reserved: int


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


def train(steps: int) -> Result:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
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

    return Result(
        torch.stack(losses).tolist(), statistics.median(passes[1:]), torch.cuda.max_memory_reserved()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=24, help="steps in each of four passes")
    steps = parser.parse_args().steps
    if steps < 1:
        parser.error("--steps must be at least 1")

    print(f"{'allocator':12}{'step':>10}{'peak reserved':>16}  loss")
    results = []
    for allocator in ALLOCATORS:
        with process_with(allocator) as process:
            result = process.submit(train, steps).result()
        results.append(result)
        print(
            f"{allocator:12}{result.step_seconds * 1e3:7.2f} ms{result.peak_reserved / 2**20:12.0f} MiB"
            f"  {result.losses[0]:.6f} to {result.losses[-1]:.6f}",
            flush=True,
        )
    equal = all(result.losses == results[0].losses for result in results)
    verdict = "the losses are equal" if equal else "THE LOSSES DIFFER"
    print(f"{describe_machine()}: {verdict}")
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
