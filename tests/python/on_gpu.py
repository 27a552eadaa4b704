"""Runs a script, or exits with 77 where PyTorch, CuPy or a GPU is missing."""

import importlib.util
import runpy
import subprocess
import sys
from pathlib import Path

missing = [name for name in ("torch", "cupy") if importlib.util.find_spec(name) is None]
# In a process of its own, since the script may fork.
probe = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
if subprocess.run([sys.executable, "-c", probe], capture_output=True, check=False).returncode != 0:
    missing.append("GPU")
if missing:
    print(f"skipped: there is no {' and no '.join(missing)}")
    sys.exit(77)

del sys.argv[0]
sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
runpy.run_path(sys.argv[0], run_name="__main__")
