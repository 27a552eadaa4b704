#!/usr/bin/env python3
"""Prints the median CPU time that nvcc takes for each file here, on Gantry, CUB and Thrust."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 3


def compile_seconds(source: Path, library: str, output: Path) -> float:
    includes = [f"-I{folder}" for folder in HERE.parent.parent.glob("*/include")]
    flags = ["-std=c++20", "-O3", "-arch=sm_90", "--extended-lambda", f"-DON_{library.upper()}"]
    before = os.times()
    subprocess.run(["nvcc", *flags, *includes, "-c", source, "-o", output], check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def measure(source: Path) -> None:
    samples: dict[str, list[float]] = {"Gantry": [], "CUB": [], "Thrust": []}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            for library, seconds in samples.items():
                seconds.append(compile_seconds(source, library, Path(folder) / "out.o"))
    for library, seconds in samples.items():
        print(f"{source.stem:<14}{library:<8}{statistics.median(seconds):5.2f} s")


if __name__ == "__main__":
    for file in sorted(HERE.glob("*.cu")):
        measure(file)
