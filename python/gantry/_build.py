"""Compiles PyTorch's backend for the PyTorch that is installed, and keeps the result."""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from gantry._library import PATH

# The interface changes with each release, and a member that the backend lacked could fail in silence.
RELEASES = ("2.11", "2.16")
SOURCES = Path(__file__).with_name("torch_backend")
FLAGS = ("-std=c++20", "-O2", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden")


def backend_for(torch_folder: Path, version: str) -> Path:
    """The library for the package in `torch_folder`. It loads once PyTorch and `PATH` have."""
    if ".".join(version.split(".")[:2]) not in RELEASES:
        raise RuntimeError(f"gantry: PyTorch {version} is not supported; install {' or '.join(RELEASES)}")
    libraries = [torch_folder / "lib/libc10_cuda.so", torch_folder / "lib/libc10.so"]
    digest = hashlib.sha256(repr(FLAGS).encode())
    for file in [*sorted(SOURCES.iterdir()), *libraries]:
        digest.update(file.read_bytes())
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gantry"
        backend = cache / f"torch-{version}-{digest.hexdigest()[:16]}.so"
        if backend.exists():
            return backend
    except (OSError, RuntimeError) as error:  # The second is for a user with no home.
        raise RuntimeError(
            f"gantry: cannot read the cache ({error}); set XDG_CACHE_HOME to another folder"
        ) from error

    command = [*_compiler(), *FLAGS, f"-isystem{torch_folder}/include", f"-isystem{_cuda_headers()}"]
    try:
        cache.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=cache)
    except OSError as error:
        raise RuntimeError(
            f"gantry: cannot write to {cache}; set XDG_CACHE_HOME to another folder"
        ) from error
    with scratch:
        output = Path(scratch.name) / backend.name
        command += map(str, [SOURCES / "backend.cpp", *libraries, PATH, "-o", output])
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode != 0:
            raise RuntimeError(
                f"gantry: the backend for PyTorch {version} did not compile; it needs C++20, so set CXX to "
                f"g++ 12 or later\n{shlex.join(command)}\n{result.stderr[:4000]}"
            )
        output.replace(backend)  # At once, so that ranks which start together see all of it or none.
    return backend


def _compiler() -> list[str]:
    command = shlex.split(os.environ.get("CXX", "")) or ["g++"]
    if shutil.which(command[0]) is None:
        raise RuntimeError(
            f"gantry: PyTorch's backend is compiled on first use, and there is no {command[0]}; "
            "install g++, or set CXX to a C++20 compiler"
        )
    return command


def _cuda_headers() -> Path:
    """PyTorch's headers include the toolkit's, which its wheel does not bring whole."""
    nvcc = shutil.which("nvcc")
    roots = [
        os.environ.get("CUDA_HOME"),
        nvcc and Path(nvcc).resolve().parents[1],
        Path(__file__).with_name("toolkit.txt").read_text().strip(),  # The one that built this package.
        "/usr/local/cuda",
    ]
    for root in map(Path, filter(None, roots)):
        for folder in [root / "include", *root.glob("targets/*/include")]:
            if all((folder / header).exists() for header in ("cuda_runtime.h", "crt/host_defines.h")):
                return folder
    raise RuntimeError(
        "gantry: PyTorch's backend is compiled on first use, and needs the CUDA toolkit's headers; "
        "set CUDA_HOME to the toolkit's folder"
    )
