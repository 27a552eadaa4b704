"""Serves requests of varying size on several streams, under PyTorch's allocators and Gantry's.

A request is a batch for a transformer's layers, and each stream has one under way. They are queued by one
thread, and then by a thread for each stream. Each runs with the whole card, and then with the memory
fraction set somewhat over the most that was allocated under the default allocator. It fails unless the
answers are equal. Run it with the build's `python` folder on PYTHONPATH.
"""

import argparse
import contextlib
import functools
import queue
import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import torch
from allocators import ALLOCATORS, describe_machine, process_with

WIDTH, HEADS, LAYERS, LONGEST = 2048, 16, 2, 1024
PATIENCE = 100  # Tries of one request.


class Result(NamedTuple):
    answers: list[float]
    requests_per_second: float
    peak_allocated: int
    peak_reserved: int
    retries: int


class Server:
    def __init__(self, streams: int) -> None:
        torch.manual_seed(0)
        torch.backends.cuda.enable_cudnn_sdp(
            False
        )  # It plans each new shape for longer than a request takes.
        on_card = {"device": "cuda", "dtype": torch.bfloat16}
        layer = functools.partial(
            torch.nn.TransformerEncoderLayer, WIDTH, HEADS, 4 * WIDTH, batch_first=True, **on_card
        )
        self.model = torch.nn.Sequential(*(layer() for _ in range(LAYERS))).eval()
        self.prompt = torch.randn(LONGEST, WIDTH, **on_card)
        self.streams = [torch.cuda.Stream() for _ in range(streams)]
        self.workers = ThreadPoolExecutor(streams)
        torch.cuda.synchronize()

    def start(self, request: tuple[int, int], stream: Any) -> Any:
        """Queues the request. If memory is short, it tries again once those under way are done."""
        batch, length = request
        for _ in range(PATIENCE):
            with (
                torch.cuda.stream(stream),
                torch.inference_mode(),
                contextlib.suppress(torch.OutOfMemoryError),
            ):
                return self.model(self.prompt[:length].repeat(batch, 1, 1))[:, -1].float().std()
            torch.cuda.synchronize()
        raise RuntimeError(f"a request of {batch} x {length} tokens never got its memory")

    def from_one_thread(self, requests: list[tuple[int, int]]) -> list[Any]:
        answers = []
        for number, request in enumerate(requests):
            stream = self.streams[number % len(self.streams)]
            stream.synchronize()
            answers.append(self.start(request, stream))
        return answers

    def from_many_threads(self, requests: list[tuple[int, int]]) -> list[Any]:
        idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for stream in self.streams:
            idle.put(stream)

        def answer(request: tuple[int, int]) -> Any:
            stream = idle.get()
            try:
                return self.start(request, stream)
            finally:
                stream.synchronize()
                idle.put(stream)

        return list(self.workers.map(answer, requests))


server_with = functools.cache(Server)


def serve(options: argparse.Namespace, is_threaded: bool, cap: int) -> Result:
    """`cap` is in bytes, or 0 for none. Every pass has new sizes, and the first is a warm-up."""
    server = server_with(options.streams)
    torch._C._cuda_clearCublasWorkspaces()  # Or they would pin the last run's segments.
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.reset_accumulated_memory_stats()
    torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1] or 1.0)
    run = server.from_many_threads if is_threaded else server.from_one_thread
    draw = random.Random(0)
    answers: list[float] = []
    seconds = []
    for _ in range(1 + options.passes):
        requests = [
            (draw.randint(1, options.batch), draw.randint(LONGEST // 8, LONGEST))
            for _ in range(options.requests)
        ]
        start = time.perf_counter()
        pending = run(requests)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        answers += torch.stack(pending).tolist()
    stats = torch.cuda.memory_stats()
    peaks = stats["allocated_bytes.all.peak"], stats["reserved_bytes.all.peak"]
    return Result(answers, options.requests / statistics.mean(seconds[1:]), *peaks, stats["num_ooms"])


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--streams", type=positive, default=4, help="requests under way at once")
    parser.add_argument("--requests", type=positive, default=32, help="requests in a pass")
    parser.add_argument("--passes", type=positive, default=2, help="timed passes")
    parser.add_argument("--batch", type=positive, default=128, help="the most sequences in a request")
    parser.add_argument(
        "--room", type=positive, default=40, help="the cap, in percent over the peak allocated"
    )
    options = parser.parse_args()

    processes = {allocator: process_with(allocator) for allocator in ALLOCATORS}
    results: list[Result] = []
    for is_threaded in (False, True):
        cap = 0
        for _ in range(2):
            print(
                f"{options.streams if is_threaded else 1} thread(s), "
                f"{f'capped at {cap / 2**30:.1f} GiB' if cap else 'room to spare'}:"
            )
            for allocator, process in processes.items():
                result = process.submit(serve, options, is_threaded, cap).result()
                results.append(result)
                print(
                    f"  {allocator:12}{result.requests_per_second:7.1f} requests/s"
                    f"{result.peak_reserved / 2**30:7.1f} GiB reserved"
                    f"{result.peak_allocated / 2**30:7.1f} GiB allocated"
                    f"{result.retries:5} retries",
                    flush=True,
                )
                process.submit(torch.cuda.empty_cache).result()
            cap = results[-len(ALLOCATORS)].peak_allocated * (100 + options.room) // 100
    equal = all(result.answers == results[0].answers for result in results)
    print(f"{describe_machine()}: {'the answers are equal' if equal else 'THE ANSWERS DIFFER'}")
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
