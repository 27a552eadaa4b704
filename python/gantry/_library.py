"""The C library that lies beside this file."""

from __future__ import annotations

import ctypes
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

PATH = Path(__file__).with_name("libgantry_c.so")
library = ctypes.CDLL(str(PATH))

library.gantry_last_error.restype = ctypes.c_char_p
library.gantry_alloc.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p]
library.gantry_free.argtypes = [ctypes.c_void_p]
library.gantry_record_stream.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
library.gantry_announce_capture.restype = ctypes.c_void_p
library.gantry_end_announcement.argtypes = [ctypes.c_void_p]
library.gantry_device_stats.argtypes = [ctypes.c_int, ctypes.c_void_p]

ERRORS = {1: MemoryError, 2: ValueError}


def check(status: int) -> None:
    if status != 0:
        raise ERRORS.get(status, RuntimeError)(library.gantry_last_error().decode())


class Stats(NamedTuple):
    """Bytes of device memory, for all users of the pool."""

    live: int
    reserved: int
    peak_live: int
    peak_reserved: int


def _current_torch_device() -> int:
    """It does not initialise CUDA, after which `use_in_torch` would be too late."""
    torch = sys.modules.get("torch")
    return int(torch.cuda.current_device()) if torch and torch.cuda.is_initialized() else 0


def _ordinal(device: Any) -> int:
    """That of an integer, or of a GPU's `torch.device` or name. ctypes would wrap a large one."""
    ordinal = device.index if getattr(device, "type", None) == "cuda" else device
    if isinstance(device, str) and (name := re.fullmatch(r"cuda(?::([0-9]+))?", device)):
        ordinal = int(name[1]) if name[1] else None
    if ordinal is None:
        return _current_torch_device()
    if not isinstance(ordinal, int) or not 0 <= ordinal < 2**31:
        raise ValueError(f"gantry: expected a GPU's ordinal, torch.device or 'cuda:N', and got {device!r}")
    return ordinal


def stats(device: Any = None) -> Stats:
    """The figures of one device's pool, or the sums of all devices' figures."""
    figures = (ctypes.c_size_t * len(Stats._fields))()
    check(
        library.gantry_stats(figures)
        if device is None
        else library.gantry_device_stats(_ordinal(device), figures)
    )
    return Stats(*figures)
