"""CuPy's C allocator hook, which is `cupy_hook.cpp` in the C library."""

import ctypes
import functools
import operator
import sys
from typing import Any, NoReturn

from gantry._library import PATH, stats

OLDEST = (14, 1)  # An older one would not catch the hook's exceptions.
LAST_BUILT_IN_HANDLE = 2

# Calls through this hold the GIL.
_library = ctypes.PyDLL(str(PATH))
_library.gantry_cupy_open.argtypes = [ctypes.py_object] * 5
_library.gantry_cupy_open.restype = ctypes.c_void_p
_library.gantry_cupy_drop_unused_streams.argtypes = [ctypes.c_void_p]
_library.gantry_cupy_drop_unused_streams.restype = None


@functools.cache
def _hook() -> int:
    import cupy

    handle_of = operator.attrgetter("ptr")

    def is_owned(stream: Any) -> bool:
        """Whether the stream lives as long as this object does."""
        is_wrapper = (
            not isinstance(stream, cupy.cuda.Stream) or getattr(stream, "_foreign_stream_ref", 0) is not None
        )
        return not is_wrapper and stream.ptr > LAST_BUILT_IN_HANDLE

    def fail(kind: str, message: str, size: int, device: int, limit: int) -> NoReturn:
        if kind == "memory":
            error = cupy.cuda.memory.OutOfMemoryError(size, stats(device).reserved, limit)
            raise error from MemoryError(message)
        raise (ValueError if kind == "refused" else RuntimeError)(message)

    return int(
        _library.gantry_cupy_open(cupy.cuda.get_current_stream, handle_of, is_owned, sys.getrefcount, fail)
    )


def use_in_cupy() -> None:
    """Makes the pool CuPy's allocator. Arrays that exist already keep the memory that they have."""
    import cupy

    if tuple(map(int, cupy.__version__.split(".")[:2])) < OLDEST:
        raise RuntimeError(
            f"gantry: CuPy {cupy.__version__} is too old; install {OLDEST[0]}.{OLDEST[1]} or later"
        )
    alloc, free = (
        ctypes.cast(function, ctypes.c_void_p).value
        for function in (_library.gantry_cupy_alloc, _library.gantry_cupy_free)
    )
    cupy.get_default_memory_pool().free_all_blocks()  # First, since it fails with no GPU.
    cupy.cuda.set_allocator(cupy.cuda.CFunctionAllocator(_hook(), alloc, free, None).malloc)


def drop_unused_streams() -> None:
    """Lets CuPy destroy the streams that nothing but the pool still holds."""
    if _hook.cache_info().currsize > 0:
        _library.gantry_cupy_drop_unused_streams(_hook())
