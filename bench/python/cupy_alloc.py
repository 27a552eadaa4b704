"""Times cupy.empty on CuPy's pool and on Gantry's. Run it with the build's `python` folder on PYTHONPATH."""

import statistics
import timeit

import cupy

import gantry


def report(name: str) -> None:
    seconds = statistics.median(timeit.repeat(lambda: cupy.empty(1024), number=1000, repeat=9)) / 1000
    print(f"cupy.empty on {name}: {seconds * 1e6:.2f} us")


if __name__ == "__main__":
    report("CuPy's pool")
    gantry.use_in_cupy()
    report("Gantry's pool")
