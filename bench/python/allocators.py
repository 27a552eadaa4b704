"""The allocators that the benchmarks compare. PyTorch's is chosen once in a process, so each gets its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch

import gantry

ALLOCATORS = ("default", "expandable", "gantry")


def choose(allocator: str) -> None:
    if allocator == "gantry":
        gantry.use_in_torch()
        return
    torch._C._accelerator_setAllocatorSettings(f"expandable_segments:{allocator == 'expandable'}")
    torch.empty(1, device="cuda")
    if torch.cuda.memory_snapshot()[0]["is_expandable"] != (allocator == "expandable"):
        raise RuntimeError(f"PyTorch did not switch to its {allocator} mode")


def process_with(allocator: str) -> ProcessPoolExecutor:
    """The caller must not have used CUDA."""
    return ProcessPoolExecutor(
        1, multiprocessing.get_context("fork"), initializer=choose, initargs=(allocator,)
    )


def describe_machine() -> str:
    """It uses CUDA, so call it last."""
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
