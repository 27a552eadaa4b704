"""The package compiles and caches PyTorch's backend. Arguments: a torch folder, and a CUDA runtime."""

import ctypes
import os
import runpy
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from gantry import _build

TORCH, RUNTIME = map(Path, sys.argv[1:3])
VERSION = runpy.run_path(TORCH / "version.py")["__version__"]


class Build(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(suffix=" with a space")
        self.addCleanup(folder.cleanup)
        self.cache = Path(folder.name)

    def build(self, version=VERSION, **environment):
        with mock.patch.dict(os.environ, {"XDG_CACHE_HOME": str(self.cache), **environment}):
            return _build.backend_for(TORCH, version)

    def test_it_is_compiled_once_and_loads(self):
        backend = self.build()
        self.assertEqual(self.build(CXX="no-compiler"), backend)
        self.assertEqual(list(backend.parent.iterdir()), [backend])
        for library in (RUNTIME, TORCH / "lib/libc10_cuda.so"):
            # By dlopen itself, since ctypes would bind the calls that this runtime lacks.
            self.assertTrue(ctypes.CDLL(None).dlopen(bytes(library), os.RTLD_LAZY))
        self.assertEqual(ctypes.CDLL(str(backend)).gantry_torch_install(None), 0)

    def test_each_failure_says_what_to_do(self):
        for arguments, advice in (
            ({"version": "2.1.0"}, r"2\.1\.0 is not supported; install 2\.11 or"),
            ({"CXX": "no-compiler"}, "there is no no-compiler; install g"),
            ({"CXX": "g++ -include no-header"}, r"(?s)did not compile.*no-header: No such file"),
            ({"XDG_CACHE_HOME": os.devnull}, "set XDG_CACHE_HOME"),
        ):
            with self.subTest(arguments), self.assertRaisesRegex(RuntimeError, advice):
                self.build(**arguments)
        self.assertEqual(list(self.cache.glob("gantry/*")), [])

    def test_a_cache_that_cannot_be_found_or_read_says_what_to_do(self):
        # By mocks, since root may read any folder.
        for member, error in (("home", RuntimeError), ("exists", PermissionError)):
            broken = mock.patch.object(Path, member, side_effect=error)
            with self.subTest(member), self.assertRaisesRegex(RuntimeError, "set XDG_CACHE_HOME"), broken:
                self.build(XDG_CACHE_HOME="")


unittest.main(argv=sys.argv[:1])
