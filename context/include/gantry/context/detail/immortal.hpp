#pragma once

namespace gantry::detail {

/// The process's one `T`. It is never destroyed, so that global contexts can still use it at exit.
/// Shared libraries that each link Gantry have the same one only if `T` has external linkage.
template <class T>
T& immortal() {
  static T* const instance = new T();
  return *instance;
}

}  // namespace gantry::detail
