"""Times torch.topk on the rows of the benchmark's top_k/normal cases."""

import statistics

import torch

CALLS = 10


def microseconds(rows: int, length: int, k: int) -> float:
    """The median time of a sorted top-k, in a graph so that Python's own time is left out."""
    scores = torch.randn(rows, length, device="cuda")
    torch.topk(scores, k)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS):
            torch.topk(scores, k)
    samples = []
    for _ in range(7):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end) * 1000 / CALLS)
    return float(statistics.median(samples))


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for rows, length, k in [(256, 131_072, 50), (64, 50_257, 50), (4_096, 4_099, 100), (65_536, 256, 8)]:
        print(f"top_k/normal/{rows}x{length}/{k}: {microseconds(rows, length, k):.1f} us")


if __name__ == "__main__":
    main()
