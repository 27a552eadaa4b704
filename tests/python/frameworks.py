"""PyTorch and CuPy on the pool. A sleeping stream makes each race repeatable."""

import gc
import pickle
import re
import tempfile
import threading
import unittest
import warnings
import weakref
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import cupy
import torch
import torch.multiprocessing
from torch.cuda import _memory_viz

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


def add_one(tensor):
    tensor.add_(1)
    torch.cuda.synchronize()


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

    def test_the_owner_may_wait_for_a_user_after_the_free(self):
        torch.cuda.empty_cache()
        owner, user, third = (torch.cuda.Stream() for _ in range(3))
        result = full(0, 600)
        with torch.cuda.stream(owner):
            source = full(1, 600)
        torch.cuda.synchronize()
        with torch.cuda.stream(user):
            sleep()
            result.copy_(source)
        del source
        with torch.cuda.stream(third):
            others = [full(2, 600) for _ in range(2)]
        owner.wait_stream(user)
        self.assertTrue(holds(result, 1) and holds(others[0], 2))

    def test_a_user_may_wait_for_the_owner_before_the_allocation(self):
        torch.cuda.empty_cache()
        owner, user, third = (torch.cuda.Stream() for _ in range(3))
        size = max(gantry.stats().peak_live // MIB, 600)  # There is no room for two within the bound.
        with torch.cuda.stream(third):
            earlier = full(0, size)
            sleep()
            earlier.fill_(2)
        del earlier
        user.wait_stream(owner)
        with torch.cuda.stream(owner):
            result = torch.empty(size * MIB, dtype=torch.uint8, device="cuda")
        with torch.cuda.stream(user):
            result.fill_(1)
        self.assertTrue(holds(result[::4096], 1))

    def test_a_graph_reuses_its_temporaries_and_keeps_them_to_itself(self):
        x, graph = full(0, 16), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            before = torch.cuda.memory_reserved()
            y = x
            for _ in range(50):
                y = y + 1
            torch.cuda.empty_cache()
        self.assertEqual(torch.cuda.memory_reserved() - before, 32 * MIB)
        others = [full(255, 16) for _ in range(8)]
        graph.replay()
        self.assertTrue(holds(y, 50) and all(holds(other, 255) for other in others))

        del graph, y, others
        gantry.trim()
        self.assertLessEqual(torch.cuda.memory_reserved(), before)

    def test_a_capture_may_free_older_blocks_and_trim(self):
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(side):
            x, unused = full(1), full(0, 256)
        spare = full(0, 256)
        with torch.cuda.graph(graph, stream=side):
            y = x + 1
            del unused, spare
            torch.cuda.empty_cache()
        with torch.cuda.stream(side):
            others = [full(7) for _ in range(8)]
        torch.cuda.synchronize()
        graph.replay()
        self.assertTrue(holds(y, 2) and holds(others[0], 7))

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
        torch.cuda.empty_cache()
        others = [full(7, 64) for _ in range(4)]
        second.replay()
        self.assertTrue(holds(result, 2) and holds(others[0], 7))

    def test_running_out_is_pytorchs_error(self):
        failures = torch.cuda.memory_stats()["num_ooms"]
        with self.assertRaisesRegex(torch.OutOfMemoryError, r"CUDA out of memory\..*reserved"):
            torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
        self.assertEqual(torch.cuda.memory_stats()["num_ooms"], failures + 1)
        self.assertTrue(holds(full(3), 3))

    def test_the_fraction_caps_the_pool_and_a_capture_makes_room(self):
        torch.cuda.empty_cache()
        cap = torch.cuda.memory_reserved() + 1024 * MIB
        torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
        self.addCleanup(torch.cuda.set_per_process_memory_fraction, 1.0)
        torch.cuda.reset_peak_memory_stats()
        with self.assertRaisesRegex(torch.OutOfMemoryError, "allowed"):
            full(1, 1500)
        full(1, 900)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            result = full(2, 900)[:8].clone()
            graph.capture_end()
        graph.replay()
        self.assertTrue(holds(result, 2))
        del graph, result
        self.assertTrue(holds(full(3, 900)[:8], 3))
        self.assertLessEqual(torch.cuda.max_memory_reserved(), cap)

    def test_statistics_and_their_resets(self):
        self.assertEqual(torch.cuda.get_allocator_backend(), "gantry")
        for module in (torch.cuda, torch.accelerator):
            with self.subTest(module.__name__):
                module.empty_cache()
                module.reset_peak_memory_stats()
                module.reset_accumulated_memory_stats()
                allocated, reserved = module.memory_allocated(), module.memory_reserved()
                x = full(1, 200)
                self.assertEqual(module.memory_allocated(), allocated + 200 * MIB)
                del x
                module.empty_cache()
                self.assertEqual(module.max_memory_allocated(), allocated + 200 * MIB)
                self.assertEqual(module.memory_stats()["allocated_bytes.all.freed"], 200 * MIB)
                self.assertLessEqual(module.memory_reserved(), reserved)
                self.assertGreater(module.max_memory_reserved(), reserved)
        self.assertRegex(torch.cuda.memory_summary(), r"Allocated memory .* 204800 KiB \| 204800 KiB")

    def test_a_snapshot_has_stacks_and_its_viewer_reads_it(self):
        torch.cuda.empty_cache()
        torch.cuda.memory._record_memory_history(stacks="python")
        self.addCleanup(torch.cuda.memory._record_memory_history, None)
        x, pool = full(1, 300), torch.cuda.MemPool()
        with torch.cuda.use_mem_pool(pool):
            y = full(2, 5)
        full(3, 7)
        with tempfile.NamedTemporaryFile() as file:
            torch.cuda.memory._dump_snapshot(file.name)
            snapshot = pickle.load(file)
        blocks = {block["address"]: block for each in snapshot["segments"] for block in each["blocks"]}
        for tensor in (x, y):
            self.assertEqual(blocks[tensor.data_ptr()]["frames"][0]["name"], "full")
        sizes = [event["size"] // MIB for event in snapshot["device_traces"][0] if event["action"] == "alloc"]
        self.assertEqual(sizes, [300, 5, 7])
        self.assertEqual(
            sum(each["total_size"] for each in snapshot["segments"]), torch.cuda.memory_reserved()
        )
        self.assertIn("total_reserved", _memory_viz.segsum(snapshot))
        self.assertIn("300.0MiB", _memory_viz.trace(snapshot))

    def test_the_profiler_sees_memory(self):
        with torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
        ) as run:
            full(1, 3)
        usage = {event.key: event.device_memory_usage for event in run.key_averages()}
        self.assertEqual(usage["aten::full"], 3 * MIB)

    def test_another_process_opens_what_a_mempool_holds(self):
        with self.assertRaisesRegex(RuntimeError, "use_mem_pool"):
            ForkingPickler.dumps(full(1))
        pool = torch.cuda.MemPool()
        with torch.cuda.use_mem_pool(pool):
            x = full(1)
        self.assertEqual(len(pool.snapshot()), 1)
        child = torch.multiprocessing.get_context("spawn").Process(target=add_one, args=(x,))
        child.start()
        child.join()
        self.assertTrue(holds(x, 2))

    def test_cudnn_benchmarks(self):
        image, weights = torch.ones(1, 8, 9, 9, device="cuda"), torch.ones(8, 8, 3, 3, device="cuda")
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            self.assertTrue(holds(torch.conv2d(image, weights).round(), 72))

    def test_empty_and_raw_blocks(self):
        before, x = torch.cuda.memory_allocated(), torch.empty(0, device="cuda")
        x.record_stream(torch.cuda.Stream())
        self.assertEqual((x.data_ptr(), torch.cuda.memory_allocated()), (0, before))
        raw = torch.cuda.caching_allocator_alloc(1000)
        self.assertTrue(holds(x.resize_(8).fill_(4), 4))
        self.assertEqual(torch.cuda.memory_allocated(), before + 1024 + 512)
        torch.cuda.caching_allocator_delete(raw)

    def test_an_external_stream_may_die_before_its_blocks(self):
        for is_kept in (True, False):
            handle, before = cupy.cuda.runtime.streamCreate(), gantry.stats().live
            stream = torch.cuda.ExternalStream(handle)
            if is_kept:
                gantry.keep_stream(stream)
            with torch.cuda.stream(stream):
                x = full(5)
            cupy.cuda.runtime.streamDestroy(handle)
            self.assertEqual(gantry.stats().live - before, MIB)
            self.assertTrue(holds(x, 5))
            del x
            gantry.trim()


class CuPy(Case):
    def test_both_draw_on_one_pool(self):
        gantry.trim()
        before = gantry.stats()
        size = max(before.peak_live // MIB, 600)  # There is no room for two within the bound.
        array = cupy.full(size * MIB, 4, cupy.uint8)
        self.assertEqual(gantry.stats().live, before.live + size * MIB)
        self.assertTrue(holds(torch.from_dlpack(array)[::4096], 4))
        del array
        self.assertTrue(holds(full(5, size)[::4096], 5))
        self.assertLess(gantry.stats().reserved, before.reserved + 2 * size * MIB)
        self.assertEqual(cupy.get_default_memory_pool().total_bytes(), 0)

    def test_it_may_allocate_between_pytorchs_free_and_a_late_wait(self):
        cupy.full(MIB, 2, cupy.uint8)
        side, source, result = torch.cuda.Stream(), full(1), full(0)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            sleep()
            result.copy_(source)
        del source
        others = [cupy.full(MIB, 2, cupy.uint8) for _ in range(8)]
        torch.cuda.current_stream().wait_stream(side)
        self.assertTrue(holds(result, 1) and holds(torch.from_dlpack(others[0]), 2))

    def test_an_announced_capture_is_safe_from_the_pools_wait(self):
        gantry.trim()
        size = max(gantry.stats().peak_live, 600 * MIB)
        torch.empty(size, dtype=torch.uint8, device="cuda")
        unseen = cupy.cuda.Stream(non_blocking=True)
        with gantry.announce_capture():
            unseen.begin_capture()
            cupy.empty(size, cupy.uint8)
            unseen.end_capture()
        gantry.trim()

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
        gantry.trim()
        self.assertIsNotNone(side())
        del array
        with Stream():  # A new stream makes the pool look over the old ones.
            cupy.empty(8)
        self.assertIsNone(side())

    def test_a_wrapped_stream_may_die_before_its_blocks(self):
        class Foreign:
            handle = cupy.cuda.runtime.streamCreate()

            def __cuda_stream__(self):
                return 0, self.handle

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            wrappers = [cupy.cuda.Stream.from_external(Foreign()), cupy.cuda.ExternalStream(Foreign.handle)]
        arrays = []
        for wrapper in wrappers:
            gantry.keep_stream(wrapper)
            with wrapper:
                arrays.append(cupy.ones(64 * MIB, cupy.uint8) + 1)
        cupy.cuda.runtime.streamDestroy(Foreign.handle)
        del arrays
        gantry.trim()
        self.assertTrue(holds(full(1, 256), 1))

    def test_a_wait_in_the_pool_lets_python_callbacks_run(self):
        torch.cuda.empty_cache()
        cap = torch.cuda.memory_reserved() + 512 * MIB
        torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
        self.addCleanup(torch.cuda.set_per_process_memory_fraction, 1.0)
        called = threading.Event()
        with cupy.cuda.Stream(non_blocking=True) as side:
            first, second = (cupy.empty(250 * MIB, cupy.uint8) for _ in range(2))
            with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
                sleep()
            side.launch_host_func(threading.Event.set, called)
            del first
            with self.assertRaisesRegex(cupy.cuda.memory.OutOfMemoryError, "limit set to"):
                cupy.empty(400 * MIB, cupy.uint8)
        self.assertTrue(called.is_set())
        del second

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

    def test_a_graph_on_a_wrapped_stream_reuses_its_temporaries(self):
        x = cupy.ones(64 * MIB, cupy.uint8)
        (x + x).get()
        with cupy.cuda.Stream.from_external(torch.cuda.Stream()) as side:
            side.begin_capture()
            addresses = {(x + x).data.ptr for _ in range(8)}
            side.end_capture()
        self.assertEqual(len(addresses), 1)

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


if __name__ == "__main__":
    unittest.main()
