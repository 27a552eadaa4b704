import ctypes

from gantry._library import check, library, stats


def use_in_cupy() -> None:
    """Makes the pool CuPy's allocator. Arrays that exist already keep the memory that they have."""
    import cupy

    # CuPy's C allocator is told no stream, so this one is in Python, where it can ask.
    streams: dict[int, object] = {}  # A stream must outlive its blocks.
    gantry_free = library.gantry_free  # Arrays may outlive this module's globals.

    def alloc(size: int, device: int) -> int:
        stream = cupy.cuda.get_current_stream(device)
        block = ctypes.c_size_t()
        try:
            check(library.gantry_alloc(ctypes.byref(block), size, device, stream.ptr))
        except MemoryError as error:
            raise cupy.cuda.memory.OutOfMemoryError(size, stats().reserved) from error
        streams[block.value] = stream
        return block.value

    def free(block: int, _device: int) -> None:
        stream = streams.pop(block)  # Before the free, after which another thread may get this address.
        if status := gantry_free(block):
            check(status)
        del stream

    cupy.cuda.set_allocator(cupy.cuda.PythonFunctionAllocator(alloc, free).malloc)
    cupy.get_default_memory_pool().free_all_blocks()
