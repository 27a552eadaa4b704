#!/usr/bin/env python3
"""Draws rate against size, beside CUB, from the benchmark's JSON: of the sweep, or of the sorts."""

import argparse
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PRIMITIVES = ("transform", "reduce", "scan")
SHOWN = {"u8": "tab:orange", "f32": "tab:blue", "matrix": "tab:green"}
SORTS = {
    "32-bit keys": ("u32/uniform", "u32-pairs/uniform", "f32/bell"),
    "64-bit keys": ("u64/uniform", "u64-pairs/uniform", "f64/bell"),
    "16-byte keys and a comparator": ("16B-comparator/uniform",),
}


@dataclass(frozen=True, order=True)
class Point:
    moved_bytes: float
    ours: float
    cub: float
    name: str

    @property
    def ratio(self) -> float:
        return self.cub / self.ours


Series = dict[str, list[Point]]


def read_sweep(path: Path) -> tuple[str, dict[str, Series]]:
    """A title, and each primitive's series by item. The times are those of the caching context."""
    results = json.loads(path.read_text())
    sweep: dict[str, Series] = defaultdict(lambda: defaultdict(list))
    for case in results["benchmarks"]:
        parts = case["name"].split("/")
        if parts[0] == "sweep" and "ours:caching" in case:
            moved = case["floor"] * case["copy_rate"]
            point = Point(moved, case["ours:caching"], case["peer:cub"], "/".join(parts[1:4]))
            sweep[parts[1]][parts[2]].append(point)
    return f"{results['context']['card']}, CCCL {results['context']['cccl']}", sweep


def draw_rates(axes: Axes, series: Series) -> None:
    for item, colour in SHOWN.items():
        points = sorted(series.get(item, []))
        sizes = [point.moved_bytes for point in points]
        axes.plot(sizes, [p.moved_bytes / p.ours / 1e9 for p in points], "o-", c=colour, ms=3, label=item)
        axes.plot(sizes, [p.moved_bytes / p.cub / 1e9 for p in points], "--", c=colour, label=f"{item}, CUB")


def draw_ratios(axes: Axes, series: Series, worst: Point) -> None:
    for points in series.values():
        ordered = sorted(points)
        axes.plot([p.moved_bytes for p in ordered], [p.ratio for p in ordered], c="tab:gray", lw=0.7)
    axes.axhline(1, c="black", lw=1)
    axes.plot(
        worst.moved_bytes, worst.ratio, "o", c="tab:red", label=f"worst: {worst.ratio:.2f}x, {worst.name}"
    )
    axes.set(xscale="log", yscale="log", xlabel="bytes read and written", ylim=(0.5, 8))
    axes.set_yticks([0.5, 1, 2, 4, 8], ["0.5x", "1x", "2x", "4x", "8x"])
    axes.minorticks_off()
    axes.legend(loc="lower left", fontsize=7)


def draw_sorts(figure: Figure, path: Path) -> bool:
    """Rows a second for the series that have every size. Returns whether there are any."""
    cases = [case for case in json.loads(path.read_text())["benchmarks"] if "ours:gantry" in case]
    found = False
    for axes, (label, names) in zip(figure.subplots(1, len(SORTS)), SORTS.items(), strict=True):
        for name, colour in zip(names, SHOWN.values(), strict=False):
            points = sorted(
                (int(case["name"].split("/")[3]), case["ours:gantry"], case["peer:cub"])
                for case in cases
                if case["name"].startswith(f"sort/{name}/")
            )
            found |= bool(points)
            rows = [count for count, _, _ in points]
            axes.plot(
                rows, [count / ours / 1e9 for count, ours, _ in points], "o-", c=colour, ms=3, label=name
            )
            axes.plot(rows, [count / cub / 1e9 for count, _, cub in points], "--", c=colour, label="CUB")
        axes.set(title=label, xscale="log", xlabel="rows", ylabel="billion rows a second")
        axes.legend(loc="upper left", fontsize=8)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="from ./run bench --benchmark_out=FILE")
    parser.add_argument("picture", type=Path, help="the .svg or .png to write")
    parser.add_argument("--sorts", action="store_true", help="draw the sorts in place of the sweep")
    arguments = parser.parse_args()
    title, sweep = read_sweep(arguments.results)
    matplotlib.rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(12, 4 if arguments.sorts else 6.5), layout="constrained")
    figure.suptitle(title)
    if arguments.sorts:
        if not draw_sorts(figure, arguments.results):
            parser.error(
                f"{arguments.results} lacks the sorts: run them on a GPU with --benchmark_filter=^sort/"
            )
        figure.savefig(arguments.picture, metadata={"Date": None})
        return
    if any(primitive not in sweep for primitive in PRIMITIVES):
        parser.error(f"{arguments.results} lacks the sweep: run it on a GPU with --benchmark_filter=sweep")

    for column, primitive in enumerate(PRIMITIVES):
        points = [point for series in sweep[primitive].values() for point in series]
        worst = min(points, key=lambda point: point.ratio)
        slow = sum(point.ratio < 0.95 for point in points)
        print(
            f"{primitive}: {len(points)} cases, {slow} under 0.95x, worst {worst.ratio:.2f}x at {worst.name}"
        )

        rates = figure.add_subplot(2, 3, column + 1, title=primitive, xscale="log", ylabel="GB/s")
        draw_rates(rates, sweep[primitive])
        rates.legend(loc="upper left", fontsize=8)
        ratios = figure.add_subplot(
            2, 3, column + 4, sharex=rates, ylabel="CUB's time over Gantry's, all series"
        )
        draw_ratios(ratios, sweep[primitive], worst)
    figure.savefig(arguments.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
