"""PyTorch and CuPy on the pool. A sleeping stream makes each race repeatable."""

import functools
import gc
import re
import time
import unittest
import weakref
from pathlib import Path

import cupy
import torch

import gantry

gantry.use_in_torch()
gantry.use_in_cupy()

MIB = 1 << 20


def full(value, mebibytes=1):
    return torch.full((mebibytes * MIB,), value, dtype=torch.uint8, device="cuda")


def sleep():
    torch.cuda._sleep(200_000_000)


def holds(tensor, value):
    torch.cuda.synchronize()
    return bool((tensor.cpu() == value).all())


class Case(unittest.TestCase):
    def setUp(self):
        gc.collect()
        sleep()
        full(0, 256).add_(1).clone()  # Loading a kernel or growing the pool may wait.
        torch.cuda.synchronize()


class Torch(Case):
    def copy_on_a_side_stream(self, record):
        side, source, result = torch.cuda.Stream(), full(1), full(0)
        torch.cuda.synchronize()
        if record:
            source.record_stream(side)  # Before the work that it stands for.
        with torch.cuda.stream(side):
            sleep()
            result.copy_(source)
        del source
        others = [full(2) for _ in range(8)]
        self.assertTrue(holds(others[0], 2))
        return result

    def test_record_stream_prevents_a_race_that_is_there_without_it(self):
        self.assertTrue(holds(self.copy_on_a_side_stream(record=True), 1))
        self.assertTrue(holds(self.copy_on_a_side_stream(record=False), 2))

    def test_a_graph_reuses_its_temporaries_and_keeps_them_to_itself(self):
        x, graph = full(0, 16), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            before = gantry.stats().live
            y = x
            for _ in range(50):
                y = y + 1
            torch.cuda.empty_cache()
        self.assertEqual(gantry.stats().live - before, 32 * MIB)
        others = [full(255, 16) for _ in range(8)]
        graph.replay()
        self.assertTrue(holds(y, 50) and all(holds(other, 255) for other in others))

        del graph, y, others
        time.sleep(0.05)  # CUDA tells of a graph's end from a thread of its own.
        reserved = gantry.stats().reserved
        torch.cuda.empty_cache()
        self.assertLessEqual(gantry.stats().live, before)
        self.assertLess(gantry.stats().reserved, reserved - 64 * MIB)

    def test_a_graph_with_a_side_branch(self):
        x, side, graph = full(1), torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            source = x + 1
            source.record_stream(side)
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                sleep()
                result = source + 1
            del source
            other = x + 8
            torch.cuda.current_stream().wait_stream(side)
        graph.replay()
        self.assertTrue(holds(result, 3) and holds(other, 9))

    def test_a_shared_graph_pool_outlives_its_first_graph(self):
        first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(first):
            between = full(1, 64)
        with torch.cuda.graph(second, pool=first.pool()):
            result = between + 1
        first.replay()
        del first, between
        torch.cuda.synchronize()
        time.sleep(0.05)
        torch.cuda.empty_cache()
        others = [full(7, 64) for _ in range(4)]
        second.replay()
        self.assertTrue(holds(result, 2) and holds(others[0], 7))

    def test_a_failed_capture_leaves_nothing_behind(self):
        torch.cuda.empty_cache()
        before, graph = gantry.stats(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()), self.assertRaisesRegex(RuntimeError, "capture"):
            graph.capture_begin()
            try:
                full(1, 256)[0].item()
            finally:
                graph.capture_end()
        time.sleep(0.05)
        torch.cuda.empty_cache()
        self.assertLess(gantry.stats().reserved, before.reserved + 64 * MIB)

    def test_running_out_is_an_error_that_can_be_caught(self):
        with self.assertRaisesRegex(RuntimeError, r"CUDA out of memory\..*reserved"):
            torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
        self.assertTrue(holds(full(3), 3))

    def test_what_cannot_be_honoured_is_refused(self):
        with self.assertRaisesRegex(RuntimeError, "cannot cap"):
            torch.cuda.set_per_process_memory_fraction(0.5)
        with self.assertRaisesRegex(RuntimeError, "before PyTorch first uses CUDA"):
            gantry.use_in_torch.__wrapped__()
        checkpoint = functools.partial(torch._C._cuda_getCheckpointState, 0, (0, 1))  # For reduce-overhead.
        for call in (
            checkpoint,
            torch.cuda.MemPool,
            torch.cuda.memory_stats,
            full(0).untyped_storage()._share_cuda_,
        ):
            with self.subTest(call), self.assertRaisesRegex(RuntimeError, "does not (yet )?support"):
                call()

    def test_cudnn_convolves_but_does_not_benchmark(self):
        image, weights = torch.ones(1, 8, 9, 9, device="cuda"), torch.ones(8, 8, 3, 3, device="cuda")
        with (
            torch.backends.cudnn.flags(enabled=True, benchmark=True),
            self.assertRaisesRegex(RuntimeError, "cacheInfo"),
        ):
            torch.conv2d(image, weights)
        self.assertTrue(holds(torch.conv2d(image, weights), 72))

    def test_only_an_owned_stream_can_be_kept(self):
        borrowed = cupy.cuda.Stream()
        for wrapper in (torch.cuda.ExternalStream, cupy.cuda.ExternalStream):
            with self.assertRaisesRegex(ValueError, "external"):
                gantry.keep_stream(wrapper(borrowed.ptr))
        side = torch.cuda.Stream()
        gantry.keep_stream(side)
        with torch.cuda.stream(side):
            self.assertTrue(holds(full(5), 5))


class CuPy(Case):
    def test_both_draw_on_one_pool(self):
        before = gantry.stats()
        array = cupy.full(200 * MIB, 4, cupy.uint8)
        self.assertEqual(gantry.stats().live, before.live + 200 * MIB)
        self.assertTrue(holds(torch.from_dlpack(array), 4))
        del array
        self.assertTrue(holds(full(5, 200), 5))
        self.assertEqual(gantry.stats()[:2], before[:2])
        self.assertEqual(cupy.get_default_memory_pool().total_bytes(), 0)

    def test_a_block_is_freed_on_its_own_stream(self):
        side = cupy.cuda.Stream(non_blocking=True)
        with side:
            source, result = cupy.full(MIB, 1, cupy.uint8), cupy.zeros(MIB, cupy.uint8)
            with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
                sleep()
            result.data.copy_from_device_async(source.data, MIB)
        del source
        others = [full(2) for _ in range(300)]
        self.assertTrue(holds(torch.from_dlpack(result), 1) and holds(others[0], 2))

    def test_a_stream_lives_as_long_as_its_blocks(self):
        class Stream(cupy.cuda.Stream):
            pass

        with Stream() as side:
            array = cupy.empty(8)
        side = weakref.ref(side)
        self.assertIsNotNone(side())
        del array
        self.assertIsNone(side())

    def test_a_graph_keeps_its_temporaries(self):
        x = cupy.ones(MIB, cupy.uint8)
        (x + x).get()
        with cupy.cuda.Stream(non_blocking=True) as side:
            side.begin_capture()
            y = (x + x) + x
            graph = side.end_capture()
            others = [cupy.full(MIB, 9, cupy.uint8) for _ in range(8)]
            graph.launch()
            self.assertTrue((y.get() == 3).all() and all((other.get() == 9).all() for other in others))

    def test_errors(self):
        with self.assertRaises(cupy.cuda.memory.OutOfMemoryError):
            cupy.empty(1 << 42, cupy.uint8)
        with cupy.cuda.Stream.ptds, self.assertRaisesRegex(ValueError, "per-thread"):
            cupy.empty(8)


class Manual(Case):
    def test_its_python_runs(self):
        page = Path(__file__).resolve().parents[2] / "docs/python.md"
        snippets = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
        self.assertTrue(snippets)
        exec("\n".join(snippets), {})  # noqa: S102


unittest.main()
