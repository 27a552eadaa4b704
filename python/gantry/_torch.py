import ctypes
import functools

from gantry._library import PATH, library

# Without its hook, PyTorch drops each of these notices in silence.
HOOKS = {
    "set_record_stream_fn": library.gantry_torch_record_stream,
    "set_begin_allocate_to_pool": library.gantry_torch_begin_capture,
    "set_end_allocate_to_pool_fn": library.gantry_torch_end_capture,
    "set_release_pool": library.gantry_torch_release_graph,
    "set_reset_fn": library.gantry_torch_empty_cache,
    "set_memory_fraction_fn": library.gantry_torch_set_memory_fraction,
}


@functools.cache
def use_in_torch() -> None:
    """Makes the pool PyTorch's CUDA allocator. Call it before PyTorch first uses CUDA."""
    import torch

    if torch.version.cuda is None:
        raise RuntimeError("gantry: this build of PyTorch has no CUDA")
    if torch.cuda.is_initialized():
        raise RuntimeError("gantry: call use_in_torch() before PyTorch first uses CUDA")
    allocator = torch.cuda.memory.CUDAPluggableAllocator(str(PATH), "gantry_torch_alloc", "gantry_torch_free")
    hooks = allocator.allocator()
    for setter, function in HOOKS.items():
        if not hasattr(hooks, setter):
            raise RuntimeError(
                f"gantry: PyTorch {torch.__version__} lacks {setter}, so the pool would not be safe"
            )
        getattr(hooks, setter)(ctypes.cast(function, ctypes.c_void_p).value)
    torch.cuda.memory.change_current_allocator(allocator)
