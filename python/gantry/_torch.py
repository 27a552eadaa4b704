import ctypes
from pathlib import Path

from gantry._build import backend_for


def use_in_torch() -> None:
    """Makes the pool PyTorch's CUDA allocator. Call it before PyTorch first uses CUDA.

    The first call with each build of PyTorch compiles the backend, which takes a few seconds.
    """
    import torch

    if torch.version.cuda is None:
        raise RuntimeError("gantry: this build of PyTorch has no CUDA")
    if (
        torch.cuda.is_initialized() and torch.cuda.get_allocator_backend() != "gantry"
    ):  # Before a vain compile.
        raise RuntimeError("gantry: call use_in_torch() before PyTorch first uses CUDA")
    install = ctypes.PyDLL(
        str(backend_for(Path(torch.__file__).parent, torch.__version__))
    ).gantry_torch_install
    install.argtypes, install.restype = [ctypes.c_void_p], ctypes.c_char_p
    if refusal := install(None):
        raise RuntimeError(f"gantry: {refusal.decode()}")
