"""The package and its C library where there is no GPU."""

import ctypes
import os
import unittest
from pathlib import Path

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
        for device in (2**32, -1, "cuda:0"):
            with self.assertRaisesRegex(ValueError, "ordinal"):
                gantry.stats(device)


unittest.main()
