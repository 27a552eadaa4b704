#pragma once

// The little of CPython's stable ABI that CuPy's hook calls. The symbols are weak, so the library builds with
// no Python headers and loads in a C program.

#include <unistd.h>

#include <cstddef>
#include <exception>
#include <memory>

// NOLINTBEGIN(readability-identifier-naming): these are CPython's names.
extern "C" {
struct PyObject;
struct PyThreadState;
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] void PyErr_Clear();
[[gnu::weak]] void Py_IncRef(PyObject* object);
[[gnu::weak]] void Py_DecRef(PyObject* object);
[[gnu::weak]] PyObject* PyLong_FromLong(long value);
[[gnu::weak]] std::ptrdiff_t PyLong_AsSsize_t(PyObject* object);
[[gnu::weak]] PyObject* PyObject_CallFunction(PyObject* callable, const char* format, ...);
[[gnu::weak]] PyObject* PyObject_CallFunctionObjArgs(PyObject* callable, ...);
[[gnu::weak]] PyThreadState* PyEval_SaveThread();
[[gnu::weak]] void PyEval_RestoreThread(PyThreadState* state);
}
// NOLINTEND(readability-identifier-naming)

namespace gantry::python {

/// Says that Python's error is set.
struct error_t : std::exception {};

struct drop_t {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using reference_t = std::unique_ptr<PyObject, drop_t>;

/// Owns what a call into Python returned.
inline reference_t checked(PyObject* result) {
  if (result == nullptr) throw error_t();
  return reference_t(result);
}

/// It adds no reference to `argument`.
inline reference_t call(PyObject* function, PyObject* argument) {
  return checked(PyObject_CallFunctionObjArgs(function, argument, nullptr));
}

inline std::ptrdiff_t to_integer(const reference_t& object) { return PyLong_AsSsize_t(object.get()); }

/// Lets other Python threads run for as long as it lives.
class without_gil_t {
 public:
  without_gil_t() = default;
  without_gil_t(const without_gil_t&) = delete;
  without_gil_t& operator=(const without_gil_t&) = delete;

  /// At exit, CPython before 3.14 ends a daemon thread that asks for the GIL by unwinding it, which would
  /// abort the process here. It hangs instead, as it does from 3.14.
  ~without_gil_t() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace gantry::python
