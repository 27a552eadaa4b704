"""The package and its C library where there is no GPU."""

import ctypes
import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import gantry
from gantry._library import check, library

os.environ["CUDA_VISIBLE_DEVICES"] = ""


class WithNoGpu(unittest.TestCase):
    def test_an_unused_pool_is_empty(self):
        gantry.trim()
        self.assertEqual(gantry.stats(), (0, 0, 0, 0))

    def test_the_version_is_the_projects(self):
        project = Path(__file__).resolve().parents[2] / "CMakeLists.txt"
        self.assertIn(f"project(gantry VERSION {gantry.__version__} ", project.read_text())

    def test_alloc_names_the_cause(self):
        block = ctypes.c_void_p(1)
        with self.assertRaisesRegex(RuntimeError, "driver|device"):
            check(library.gantry_alloc(ctypes.byref(block), 1, 0, None))
        self.assertIsNone(block.value)
        with self.assertRaisesRegex(RuntimeError, "driver|device"):
            gantry.stats(1)

    def test_bad_arguments_are_refused(self):
        check(library.gantry_free(None))
        with self.assertRaisesRegex(ValueError, "foreign pointer"):
            check(library.gantry_free(256))
        with self.assertRaisesRegex(ValueError, "live block"):
            check(library.gantry_record_stream(256, None))
        with self.assertRaisesRegex(ValueError, "nowhere"):
            check(library.gantry_alloc(None, 1, 0, None))
        with self.assertRaisesRegex(TypeError, "torch.cuda.Stream or a stream of CuPy"):
            gantry.keep_stream(7)
        for device in (2**32, -1, "cpu", "cuda:", "cuda:-1", f"cuda:{2**32}"):
            with self.assertRaisesRegex(ValueError, "ordinal"):
                gantry.stats(device)

    def test_a_device_with_no_index_is_the_current_one(self):
        torch = mock.Mock(**{"cuda.current_device.return_value": 3})
        figures = mock.patch.object(library, "gantry_device_stats", return_value=0)
        with mock.patch.dict(sys.modules, torch=torch), figures as asked:
            for is_initialized, ordinal in ((False, 0), (True, 3)):
                torch.cuda.is_initialized.return_value = is_initialized
                gantry.stats(mock.Mock(type="cuda", index=None))
                self.assertEqual(asked.call_args.args[0], ordinal)
        torch.cuda.current_device.assert_called_once()  # It would initialise CUDA.

    def test_a_device_may_be_named_as_in_torch(self):
        current = mock.patch("gantry._library._current_torch_device", return_value=3)
        with current, mock.patch.object(library, "gantry_device_stats", return_value=0) as asked:
            for name, ordinal in (("cuda:0", 0), ("cuda:12", 12), ("cuda", 3)):
                gantry.stats(name)
                self.assertEqual(asked.call_args.args[0], ordinal)

    def test_a_damaged_backend_says_what_to_do(self):
        torch = mock.Mock(__file__="torch", __version__="2.11", **{"cuda.is_initialized.return_value": False})
        with tempfile.NamedTemporaryFile() as empty, mock.patch.dict(sys.modules, torch=torch):
            cached = mock.patch("gantry._torch.backend_for", return_value=Path(empty.name))
            with cached, self.assertRaisesRegex(RuntimeError, f"delete {empty.name}"):
                gantry.use_in_torch()

    def test_cupy_keeps_its_allocator_after_a_failure(self):
        cupy = mock.Mock(__version__="14.1")
        cupy.get_default_memory_pool().free_all_blocks.side_effect = RuntimeError("no driver")
        with mock.patch.dict(sys.modules, cupy=cupy), self.assertRaisesRegex(RuntimeError, "no driver"):
            gantry.use_in_cupy()
        cupy.cuda.set_allocator.assert_not_called()


unittest.main()
