"""Puts PyTorch and CuPy on one Gantry memory pool for each GPU."""

from typing import Any

from gantry._cupy import drop_unused_streams, use_in_cupy
from gantry._library import Stats, check, library, stats
from gantry._torch import use_in_torch

__all__ = ["Stats", "keep_stream", "stats", "trim", "use_in_cupy", "use_in_torch"]

_kept_streams: dict[int, object] = {}


def trim() -> None:
    """Gives back the memory that is neither live nor a graph's. It may wait for the devices."""
    drop_unused_streams()
    check(library.gantry_trim())


def keep_stream(stream: Any) -> None:
    """Promises that a stream of PyTorch or CuPy is never destroyed, and holds it for good.

    The pool then treats an external stream as it does the two libraries' own.
    """
    if hasattr(stream, "cuda_stream"):
        handle, device = stream.cuda_stream, stream.device_index
    elif hasattr(stream, "ptr"):
        handle, device = stream.ptr, stream.device_id
    else:
        raise TypeError(f"gantry: expected a torch.cuda.Stream or a stream of CuPy, and got {type(stream)}")
    check(library.gantry_keep_stream(device, handle))
    _kept_streams[id(stream)] = stream
