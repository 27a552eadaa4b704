"""Puts PyTorch and CuPy on one Gantry memory pool for each GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gantry._cupy import drop_unused_streams, use_in_cupy
from gantry._library import Stats, check, library, stats
from gantry._torch import use_in_torch

__all__ = ["Stats", "announce_capture", "keep_stream", "stats", "trim", "use_in_cupy", "use_in_torch"]
__version__ = Path(__file__).with_name("version.txt").read_text().strip()

_kept_streams: dict[int, object] = {}


def trim() -> None:
    """Gives back the memory that is neither live nor a graph's. It may wait for the devices."""
    drop_unused_streams()
    check(library.gantry_trim())


@contextmanager
def announce_capture() -> Iterator[None]:
    """Keeps the pools from the wait that would ruin a capture which they cannot see. They grow instead."""
    announcement = library.gantry_announce_capture()
    try:
        yield
    finally:
        library.gantry_end_announcement(announcement)


def keep_stream(stream: Any) -> None:
    """Holds a stream of PyTorch or CuPy for good, so that it outlasts any wrapper of its handle."""
    if not hasattr(stream, "cuda_stream") and not hasattr(stream, "ptr"):
        raise TypeError(f"gantry: expected a torch.cuda.Stream or a stream of CuPy, and got {type(stream)}")
    _kept_streams[id(stream)] = stream
