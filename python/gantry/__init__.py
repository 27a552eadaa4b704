"""Puts PyTorch and CuPy on one Gantry memory pool."""

from typing import Any

from gantry._cupy import use_in_cupy
from gantry._library import Stats, check, library, stats
from gantry._torch import use_in_torch

__all__ = ["Stats", "keep_stream", "stats", "trim", "use_in_cupy", "use_in_torch"]

_kept_streams: dict[int, object] = {}


def trim() -> None:
    """Gives back the memory that is neither live nor a graph's. It may wait for the device."""
    check(library.gantry_trim())


def keep_stream(stream: Any) -> None:
    """Keeps a `torch.cuda.Stream` or a `cupy.cuda.Stream` for good, which spares each free on it an event."""
    if hasattr(stream, "cuda_stream"):
        # Only a wrapped stream has its handle for an id.
        handle, device, owned = (
            stream.cuda_stream,
            stream.device_index,
            stream.stream_id != stream.cuda_stream,
        )
    elif hasattr(stream, "ptr"):
        handle, device = stream.ptr, stream.device_id
        owned = type(stream).__name__ != "ExternalStream"
    else:
        raise TypeError(f"gantry: expected a stream of PyTorch or CuPy, and got {type(stream).__name__}")
    if handle == 0 or handle in _kept_streams:
        return
    if not owned:
        raise ValueError("gantry: an external stream cannot be kept, since its owner may destroy it")
    check(library.gantry_keep_stream(device, handle))
    _kept_streams[handle] = stream
