"""What long-running programs do to PyTorch's backend. Each runs in a process of its own, side by side."""

import ctypes
import faulthandler
import gc
import multiprocessing
import os
import random
import subprocess
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import cupy
import torch

import gantry

MIB = 1 << 20
PATIENCE = 120  # Seconds, after which a process prints its stacks and ends.


def full(value, size):
    return torch.full((size,), value, dtype=torch.uint8, device="cuda")


def check(tensor, value):
    assert [int(end) for end in tensor.aminmax()] == [value, value]


def any_size(draw, largest=256 * MIB):
    return int(largest ** draw.uniform(0.3, 1))


def in_threads(*steps, seconds=4):
    """Each thread repeats its step on a stream of its own."""

    def repeat(seed, step):
        draw = random.Random(seed)
        with torch.cuda.stream(torch.cuda.Stream()):
            step(draw)  # It loads kernels.
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                step(draw)

    with ThreadPoolExecutor(len(steps)) as threads:
        list(threads.map(repeat, range(len(steps)), steps))


def hand_over(draw):
    """Another stream reads a tensor, under one of the three guards that PyTorch's allocator accepts."""
    value, guard = draw.randrange(256), draw.choice(["record", "wait", "late wait"])
    owner, user = torch.cuda.current_stream(), torch.cuda.Stream(priority=-1)
    source = full(value, any_size(draw))
    user.wait_stream(owner)
    with torch.cuda.stream(user):
        torch.cuda._sleep(1_000_000)
        copy = source.clone()
    if guard == "record":
        source.record_stream(user)
    if guard == "wait":
        owner.wait_stream(user)
    del source
    with torch.cuda.stream(torch.cuda.Stream(priority=-2)):
        full(value ^ 1, any_size(draw))
    if guard == "late wait":
        owner.wait_stream(user)
    full(value ^ 1, copy.numel())
    with torch.cuda.stream(user):
        check(copy, value)


def assert_all_comes_back(but=0):
    gc.collect()
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() <= but, torch.cuda.memory_summary()


def threads_and_streams():
    def watch(_):
        torch.cuda.memory._snapshot()
        torch.cuda.memory_stats()
        torch.cuda.empty_cache()
        time.sleep(0.5)

    torch.cuda.memory._record_memory_history(max_entries=1000, stacks="python")
    in_threads(watch, *[hand_over] * 5)
    assert_all_comes_back()


def graphs_made_and_dropped():
    def capture(draw):
        if draw.random() < 0.1:
            torch.cuda.empty_cache()
        x, graph = full(1, any_size(draw)), torch.cuda.CUDAGraph()
        graph.capture_begin(capture_error_mode="thread_local")
        y = (x + 1) * 3
        del x
        graph.capture_end()
        graph.replay()
        check(y, 6)

    def churn(draw):
        with torch.cuda.stream(torch.cuda.Stream(priority=-1)):
            check(full(5, draw.randint(100, 500) * MIB), 5)

    in_threads(capture, churn)
    time.sleep(0.1)  # CUDA tells of a graph's end a little later.
    assert_all_comes_back(but=64 * MIB)  # The random generator keeps two tensors for graphs.


def running_out():
    failures = []

    def fill_up(draw):
        held = []
        try:
            while True:
                held.append(full(len(held) % 256, any_size(draw, 1024 * MIB)))
        except torch.OutOfMemoryError:
            failures.append(len(held))
        for number, tensor in enumerate(held):
            assert int(tensor[0]) == int(tensor[-1]) == number % 256

    torch.cuda.set_per_process_memory_fraction(1024 * MIB / torch.cuda.mem_get_info()[1])
    in_threads(fill_up, fill_up, fill_up)
    assert torch.cuda.memory_stats()["num_ooms"] == len(failures)
    check(full(1, 1000 * MIB), 1)
    assert torch.cuda.max_memory_reserved() <= 1024 * MIB
    assert_all_comes_back()


def mempools_made_and_dropped():
    draw = random.Random(0)
    for _ in range(30):
        pool, outside = torch.cuda.MemPool(), full(1, any_size(draw))
        with torch.cuda.use_mem_pool(pool):
            inside = outside + 1
            del outside
            hand_over(draw)
        hand_over(draw)
        check(inside, 2)
        del inside, pool
    assert_all_comes_back()


def loader_workers():
    """A forked worker inherits the tensors, and may drop them."""
    inherited = [full(1, 100), full(1, 10 * MIB)]
    data = torch.arange(256.0).repeat(4096, 1).T
    loader = torch.utils.data.DataLoader(
        data, batch_size=16, num_workers=2, pin_memory=True, worker_init_fn=lambda _: inherited.clear()
    )
    copier, total = torch.cuda.Stream(), torch.zeros((), device="cuda", dtype=torch.float64)
    for _ in range(2):
        for batch in loader:
            with torch.cuda.stream(copier):
                on_card = batch.cuda(non_blocking=True)
            torch.cuda.current_stream().wait_stream(copier)
            on_card.record_stream(torch.cuda.current_stream())
            total += on_card.sum(dtype=torch.float64)
    assert total.item() == 2 * data.sum(dtype=torch.float64).item()
    check(inherited[1], 1)


def process_group():
    from torch.distributed import fsdp

    def losses(wrap):
        torch.manual_seed(0)
        model = wrap(torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4))).cuda())
        optimizer, found = torch.optim.SGD(model.parameters(), lr=0.1), []
        for step in range(1, 9):
            optimizer.zero_grad()
            loss = model(torch.randn(3000 * step, 1024, device="cuda")).square().mean()
            loss.backward()
            optimizer.step()
            found.append(loss.detach())
        return torch.stack(found)

    def shard(model):
        for part in (*model, model):
            fsdp.fully_shard(part)
        return model

    os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    store, device = torch.distributed.HashStore(), torch.device("cuda", 0)
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1, device_id=device)
    expected = losses(lambda model: model)
    for wrap in (torch.nn.parallel.DistributedDataParallel, fsdp.FullyShardedDataParallel, shard):
        torch.testing.assert_close(losses(wrap), expected)
    gathered = full(0, 64 * MIB)
    torch.distributed.all_gather_into_tensor(gathered, full(3, 64 * MIB), async_op=True).wait()
    check(gathered, 3)
    torch.distributed.destroy_process_group()


def cupy_beside_it():
    def on_a_new_stream(draw):
        value = draw.randrange(256)
        with cupy.cuda.Stream(non_blocking=True):
            array = cupy.full(any_size(draw), value, cupy.uint8)
            check(torch.from_dlpack(array), value)

    gantry.use_in_cupy()
    in_threads(on_a_new_stream, on_a_new_stream, hand_over, hand_over)
    assert_all_comes_back()


def flat_host_memory():
    class Usage(ctypes.Structure):
        _fields_ = (("figures", ctypes.c_size_t * 10),)

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Usage
    draw, streams, slots = random.Random(0), [torch.cuda.Stream() for _ in range(4)], [None] * 64

    def bytes_in_use_after(steps):
        for _ in range(steps):
            torch.cuda.set_stream(draw.choice(streams))
            tensor = torch.empty(any_size(draw, 16 * MIB), dtype=torch.uint8, device="cuda")
            tensor.record_stream(draw.choice(streams))
            slots[draw.randrange(len(slots))] = tensor
        figures = mallinfo().figures
        return figures[4] + figures[7]  # Mapped apart, and in arenas.

    warm = bytes_in_use_after(30_000)
    assert bytes_in_use_after(100_000) - warm < 2 * MIB


def run(scenario):
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    scenario()


ENDING = """
import threading, cupy, torch, gantry
gantry.use_in_torch()
gantry.use_in_cupy()
kept = [torch.ones(1 << 24, device="cuda"), cupy.empty(1 << 24)]
kept[0].record_stream(torch.cuda.Stream())
local = threading.local()
with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
    local.tensor = kept[0] + 1
torch.cuda._sleep(500_000_000)
"""
SCENARIOS = (
    threads_and_streams,
    graphs_made_and_dropped,
    running_out,
    mempools_made_and_dropped,
    loader_workers,
    process_group,
    cupy_beside_it,
    flat_host_memory,
)


class Stress(unittest.TestCase):
    def test_each_scenario_ends_well(self):
        gantry.use_in_torch()
        fork = multiprocessing.get_context("fork")
        processes = [fork.Process(target=run, args=(each,), name=each.__name__) for each in SCENARIOS]
        for process in processes:
            process.start()
        with self.subTest("an exit with live tensors and queued work"):
            command = [sys.executable, "-c", ENDING]
            ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
            self.assertEqual(ended.returncode, 0, ended.stderr)
            self.assertNotIn("gantry", ended.stderr)
        for process in processes:
            process.join()
            with self.subTest(process.name):
                self.assertEqual(process.exitcode, 0)


if __name__ == "__main__":
    unittest.main()
