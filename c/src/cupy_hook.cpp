// What CuPy's CFunctionAllocator calls, with the GIL held. Off its warm path the pool runs without the
// GIL, since it may wait for a stream on which a Python callback is queued.

#include <mutex>
#include <optional>
#include <stdexcept>
#include <unordered_map>
#include <utility>
#include <vector>

#include <gantry/alloc/pool.hpp>
#include <gantry/context/misuse.hpp>

#include "framework_pools.hpp"
#include "python_api.hpp"

namespace gantry::detail {
namespace {

/// CuPy destroys a stream with its Python object. So this holds the object of each stream that it has seen,
/// which lets the pool watch it for a capture, and lets go once no block and nothing in Python needs it.
class cupy_hook_t {
 public:
  /// See `_cupy.py`.
  struct helpers_t {
    PyObject* current_stream;
    PyObject* handle_of;
    PyObject* is_owned;
    PyObject* count_references;
    PyObject* fail;
  };

  explicit cupy_hook_t(const helpers_t& helpers) : helpers_(helpers) {}

  /// CuPy turns any exception into the Python error that is set.
  void* alloc(std::size_t bytes, int device) {
    const auto fail = [&](const char* kind, const std::exception& error, std::size_t cap = no_limit) {
      const unsigned long long size = bytes;
      const unsigned long long limit = cap == no_limit ? 0 : cap;
      python::checked(PyObject_CallFunction(helpers_.fail, "ssKiK", kind, error.what(), size, device, limit));
    };
    try {
      auto stream = current_stream(device);
      const device_stream_t place{device, stream->handle};
      std::optional<python::without_gil_t> released;
      return process_pools().alloc(bytes, place, client_t::cupy, std::move(stream),
                                   [&] { released.emplace(); });
    } catch (const python::error_t&) {
      throw;
    } catch (const std::bad_alloc& error) {
      fail("memory", error, process_pools().limit(device));
      throw;
    } catch (const std::logic_error& error) {
      fail("refused", error);
      throw;
    } catch (const std::exception& error) {
      fail("failed", error);
      throw;
    }
  }

  void free(void* address) const {
    std::optional<python::without_gil_t> released;
    process_pools().free(
        address, client_t::cupy, [this](const auto& block) { return is_alive(block); },
        [&] { released.emplace(); });
  }

  void drop_unused_streams() {
    std::vector<std::shared_ptr<stream_t>> unused;
    std::unique_lock lock(mutex_);
    std::erase_if(streams_, [&](const auto& entry) {
      const auto& [object, stream] = entry;
      if (stream.use_count() > 1 || python::to_integer(python::call(helpers_.count_references, object)) > 1)
        return false;
      unused.push_back(stream);
      return true;
    });
    lock.unlock();
    const python::without_gil_t released;  // It ends before `unused` does.
    for (const auto& stream : unused) {
      if (stream->attached) process_pools().detach({*stream->attached, stream->handle});
    }
  }

 private:
  /// Each of its blocks shares it.
  struct stream_t {
    python::reference_t object;
    cudaStream_t handle = nullptr;
    std::optional<int> attached;  // On which device.
  };

  python::reference_t current_object(int device) const {
    return python::call(helpers_.current_stream, python::checked(PyLong_FromLong(device)).get());
  }

  cudaStream_t handle_of(PyObject* object) const {
    return reinterpret_cast<cudaStream_t>(python::to_integer(python::call(helpers_.handle_of, object)));
  }

  /// A wrapped stream may be destroyed before its blocks are freed, but not while CuPy queues work on it.
  bool is_alive(const framework_block_t& block) const try {
    const auto& stream = *static_cast<const stream_t*>(block.note.get());
    if (stream.attached || block.stream.handle == nullptr) return true;
    if (Py_IsInitialized() == 0) return false;
    const python::reference_t current = current_object(block.stream.device);
    return current == stream.object || handle_of(current.get()) == stream.handle;
  } catch (const python::error_t&) {
    PyErr_Clear();
    return false;
  }

  std::shared_ptr<stream_t> current_stream(int device) {
    python::reference_t object = current_object(device);
    {
      const std::scoped_lock lock(mutex_);
      if (const auto found = streams_.find(object.get()); found != streams_.end()) return found->second;
    }
    drop_unused_streams();
    const auto stream = std::make_shared<stream_t>();
    stream->handle = handle_of(object.get());
    const bool is_owned = python::to_integer(python::call(helpers_.is_owned, object.get())) != 0;
    stream->object = std::move(object);
    std::unique_lock lock(mutex_);
    // Another thread may have come first.
    const auto [entry, is_new] = streams_.try_emplace(stream->object.get(), stream);
    std::shared_ptr<stream_t> known = entry->second;
    lock.unlock();
    if (is_new && is_owned) {
      const python::without_gil_t released;
      process_pools().attach({device, stream->handle});
      stream->attached = device;
    }
    return known;
  }

  helpers_t helpers_;
  std::mutex mutex_;  // For Pythons with no GIL.
  std::unordered_map<PyObject*, std::shared_ptr<stream_t>> streams_;
};

}  // namespace
}  // namespace gantry::detail

using gantry::detail::cupy_hook_t;

extern "C" {

/// The hook and its helpers last for good, since arrays may outlive any module.
void* gantry_cupy_open(PyObject* current_stream, PyObject* handle_of, PyObject* is_owned,
                       PyObject* count_references, PyObject* fail) {
  for (PyObject* const helper : {current_stream, handle_of, is_owned, count_references, fail})
    Py_IncRef(helper);
  return new cupy_hook_t({current_stream, handle_of, is_owned, count_references, fail});
}

void* gantry_cupy_alloc(void* hook, std::size_t bytes, int device) {
  return static_cast<cupy_hook_t*>(hook)->alloc(bytes, device);
}

void gantry_cupy_free(void* hook, void* address, int /*device*/) try {
  static_cast<cupy_hook_t*>(hook)->free(address);
} catch (const std::exception& error) {
  gantry::report_misuse(error.what());
}

void gantry_cupy_drop_unused_streams(void* hook) try {
  static_cast<cupy_hook_t*>(hook)->drop_unused_streams();
} catch (const gantry::python::error_t&) {  // NOLINT(bugprone-empty-catch): ctypes raises Python's error.
}

}  // extern "C"
