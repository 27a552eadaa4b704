#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include <gantry/context/buffer.hpp>
#include <gantry/context/detail/refuse.hpp>
#include <gantry/kernels/detail/core/values.cuh>

namespace gantry {

/// How many items a primitive works on: any integer, or the result of `count_at`.
class count_t {
 public:
  count_t(std::int64_t count) : bound_(count) {  // NOLINT(*-explicit-constructor)
    if (count < 0) refuse_negative(count);
  }

  template <std::integral Integer>
    requires(sizeof(Integer) == 4 || sizeof(Integer) == 8)
  count_t(const Integer* place, std::int64_t bound) : count_t(bound) {
    if (place == nullptr) detail::refuse("count_at got a null pointer");
    place_ = place;
    place_bytes_ = sizeof(Integer);
    is_signed_ = std::is_signed_v<Integer>;
  }

  /// The most that the count can be. Launches are sized from it.
  __host__ __device__ std::int64_t bound() const noexcept { return bound_; }
  __host__ __device__ const void* place() const noexcept { return place_; }
  int place_bytes() const noexcept { return place_bytes_; }

  /// The count itself. Call it where the work runs.
  __host__ __device__ std::int64_t read() const {
    if (place_ == nullptr) return bound_;
    if (place_bytes_ == 4) {
      return is_signed_ ? detail::clamp(*static_cast<const std::int32_t*>(place_), 0, bound_)
                        : detail::clamp(*static_cast<const std::uint32_t*>(place_), 0, bound_);
    }
    const std::int64_t value = *static_cast<const std::int64_t*>(place_);
    return value < 0 && !is_signed_ ? bound_ : detail::clamp(value, 0, bound_);
  }

  /// The same count, read from a copy of its place.
  count_t moved_to(const void* place) const noexcept {
    count_t moved = *this;
    moved.place_ = place;
    return moved;
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void refuse_negative(std::int64_t count) {
    detail::refuse("a count of items or segments is " + std::to_string(count), ", which is negative");
  }

  std::int64_t bound_;
  const void* place_ = nullptr;
  int place_bytes_ = 0;
  bool is_signed_ = false;
};

/// A count that earlier work on the stream leaves in `*place`, a 32- or 64-bit integer. It is read where
/// the work runs and clamped to [0, bound], so one primitive feeds the next with no trip to the host.
template <std::integral Integer>
count_t count_at(const Integer* place, std::int64_t bound) {
  return {place, bound};
}

namespace detail {

/// The place of a whole buffer that must have one item, such as one for a count.
template <buffer Buffer>
auto only_item(const char* name, Buffer& one, context_t& context) {
  check_size({name, one}, "it must have", 1, context);
  return one.data();
}

}  // namespace detail
}  // namespace gantry
