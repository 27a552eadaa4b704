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
    # The backend checks this too, but only after a vain compile.
    if torch.cuda.is_initialized() and torch.cuda.get_allocator_backend() != "gantry":
        raise RuntimeError("gantry: call use_in_torch() before PyTorch first uses CUDA")
    backend = backend_for(Path(torch.__file__).parent, torch.__version__)
    try:
        install = ctypes.PyDLL(str(backend)).gantry_torch_install
    except OSError as error:
        raise RuntimeError(
            f"gantry: PyTorch's backend does not load ({error}); delete {backend} to have it compiled again"
        ) from error
    install.argtypes, install.restype = [ctypes.c_void_p], ctypes.c_char_p
    if refusal := install(None):
        raise RuntimeError(f"gantry: {refusal.decode()}")
