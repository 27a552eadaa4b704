#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/copy.hpp>

namespace gantry {

template <plain_item T>
class mem_t;

namespace detail {

/// Throws `std::out_of_range` unless `count` items from `first` on lie among `size`.
void check_slice(std::int64_t first, std::int64_t count, std::size_t size);

/// Room for an item that need have no default constructor.
template <class T>
struct alignas(T) item_bytes_t {
  unsigned char bytes[sizeof(T)];
};

}  // namespace detail

/// Some or all of a `mem_t`'s items, which a lambda can capture and a primitive takes as a buffer. It owns
/// nothing, and is good until the `mem_t` goes or grows.
template <class T>
class view_t {
 public:
  using value_type = std::remove_const_t<T>;

  view_t() = default;
  /// A view converts to one that only reads.
  template <class Item>
    requires std::is_same_v<T, const Item>
  view_t(const view_t<Item>& other)  // NOLINT(google-explicit-constructor)
      : view_t(other.data_, other.size_, other.context_, other.space_) {}

  __host__ __device__ T* data() const noexcept { return data_; }
  __host__ __device__ T* begin() const noexcept { return data_; }
  __host__ __device__ T* end() const noexcept { return data_ + size_; }
  __host__ __device__ std::size_t size() const noexcept { return size_; }
  __host__ __device__ bool empty() const noexcept { return size_ == 0; }
  /// Unchecked, for code that runs where the memory is. On the host, `at` reads an item of any buffer.
  __host__ __device__ T& operator[](std::int64_t index) const noexcept { return data_[index]; }

  memory_space_t space() const noexcept { return space_; }
  /// That of the `mem_t`. An empty view may have none.
  context_t& context() const noexcept { return *context_; }

  /// `count` items from `first` on. Throws `std::out_of_range` if they are not all here.
  view_t slice(std::int64_t first, std::int64_t count) const {
    detail::check_slice(first, count, size_);
    return {data_ + first, static_cast<std::size_t>(count), context_, space_};
  }

  /// Waits for the context's work, and returns an item. Throws `std::out_of_range` if there is none.
  value_type at(std::int64_t index) const {
    const view_t one = slice(index, 1);
    detail::item_bytes_t<T> item{};
    detail::download_bytes(&item, one.data_, sizeof(T), *context_, "at");
    return *reinterpret_cast<const T*>(&item);
  }

  /// Sets every item, on the context's stream.
  void fill(const value_type& value) const
    requires(!std::is_const_v<T>)
  {
    static_assert(sizeof(T) <= detail::max_item_bytes, "gantry: an item may have at most 1 KiB");
    if (context_ != nullptr) detail::fill_items(data_, size_, std::addressof(value), sizeof(T), *context_);
  }

 private:
  friend class mem_t<value_type>;
  friend class view_t<const T>;

  view_t(T* data, std::size_t size, context_t* context, memory_space_t space)
      : data_(data), size_(size), context_(context), space_(space) {}

  T* data_ = nullptr;
  std::size_t size_ = 0;
  context_t* context_ = nullptr;
  memory_space_t space_ = memory_space_device;
};

}  // namespace gantry
