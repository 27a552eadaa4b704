#pragma once

namespace gantry::detail {

/// The process's one `T`. It is never destroyed, so that global contexts can still use it at exit.
template <class T>
T& immortal() {
  static T* const instance = new T();
  return *instance;
}

}  // namespace gantry::detail
