#pragma once

#include <concepts>
#include <cstdint>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/context/misuse.hpp>
#include <gantry/context/view.hpp>

namespace gantry {

/// A move-only, uninitialised buffer from a context, which must outlive it. It may go out of scope while
/// work queued on that context still uses it.
template <plain_item T>
class mem_t {
  static_assert(alignof(T) <= block_alignment, "gantry: an item may be aligned to at most 256 bytes");

 public:
  using value_type = T;

  mem_t() = default;
  mem_t(std::int64_t count, context_t& context, memory_space_t space = memory_space_device)
      : context_(&context), lifetime_(context.lifetime()), size_(count), capacity_(count), space_(space) {
    const std::size_t bytes = detail::byte_count(count, sizeof(T), space);
    if (bytes > 0) data_ = static_cast<T*>(context.alloc(bytes, space));
  }

  mem_t(mem_t&& other) noexcept { swap(other); }
  mem_t& operator=(mem_t&& other) noexcept {
    mem_t(std::move(other)).swap(*this);
    return *this;
  }

  ~mem_t() {
    if (data_ == nullptr) return;
    if (lifetime_.expired()) {
      report_misuse("a mem_t outlived its context, so its block was not freed");
      return;
    }
    try {
      context_->free(static_cast<void*>(data_), space_);
    } catch (const std::exception& error) {  // Only a custom context's `free` throws.
      report_misuse(error.what());
    }
  }

  void swap(mem_t& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(lifetime_, other.lifetime_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    std::swap(space_, other.space_);
  }

  T* data() const noexcept { return data_; }
  T* begin() const noexcept { return data_; }
  T* end() const noexcept { return data_ + size_; }
  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  memory_space_t space() const noexcept { return space_; }

  context_t& context() const {
    if (lifetime_.expired()) throw std::logic_error("gantry: this mem_t has no context, or has outlived it");
    return *context_;
  }

  /// All the items, for a lambda to capture.
  view_t<T> view() const { return {data_, size_, context_ != nullptr ? &context() : nullptr, space_}; }
  /// These three are the view's.
  view_t<T> slice(std::int64_t first, std::int64_t count) const { return view().slice(first, count); }
  T at(std::int64_t index) const { return view().at(index); }
  void fill(const T& value) const { view().fill(value); }

  /// Keeps the first items, and leaves new ones uninitialised. To shrink moves and frees nothing. To grow
  /// beyond its largest size so far moves the items on the context's stream; if that throws, nothing changes.
  void resize(std::int64_t count) {
    if (detail::byte_count(count, sizeof(T), space_) <= capacity_ * sizeof(T)) {
      size_ = count;
      return;
    }
    mem_t larger(count, context(), space_);
    gantry::copy(larger.data_, data_, size_, *context_);
    swap(larger);
  }

  /// A copy in the same space, made on the context's stream.
  mem_t clone() const {
    if (context_ == nullptr) return {};
    mem_t result(size_, context(), space_);
    gantry::copy(result.data_, data_, size_, *context_);
    return result;
  }

 private:
  context_t* context_ = nullptr;
  std::weak_ptr<const void> lifetime_;
  T* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  memory_space_t space_ = memory_space_device;
};

/// A buffer of `count` copies of `value`, filled on the context's stream.
template <plain_item T>
mem_t<T> fill(const T& value, std::int64_t count, context_t& context,
              memory_space_t space = memory_space_device) {
  mem_t<T> result(count, context, space);
  result.fill(value);
  return result;
}

template <plain_item T, std::floating_point Count>
mem_t<T> fill(const T& /*value*/, Count /*count*/, context_t& /*context*/, memory_space_t /*space*/ = {}) {
  static_assert(std::integral<Count>, "gantry: fill takes the value first, and then an integer count");
  return {};
}

/// A buffer with the items of a host range, which may change or go as soon as the call returns.
template <class Range, class T = std::iter_value_t<decltype(std::begin(std::declval<Range&>()))>>
mem_t<T> to_mem(Range&& range, context_t& context, memory_space_t space = memory_space_device) {
  if constexpr (std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range>) {
    mem_t<T> result(std::ranges::size(range), context, space);
    detail::upload_bytes(result.data(), std::ranges::data(range), result.size() * sizeof(T), context);
    return result;
  } else {
    struct box_t {  // Keeps bool clear of vector<bool>.
      T item;
    };
    std::vector<box_t> items;
    // NOLINTNEXTLINE(performance-inefficient-vector-operation): the range need not know its size.
    for (auto&& item : range) items.push_back({item});
    mem_t<T> result(items.size(), context, space);
    detail::upload_bytes(result.data(), items.data(), items.size() * sizeof(T), context);
    return result;
  }
}

/// The items, once the work queued on their context is done.
template <class Item, class T = std::remove_const_t<Item>>
std::vector<T> from_mem(const view_t<Item>& view) {
  if (view.empty()) return {};
  constexpr bool direct = std::is_default_constructible_v<T> && !std::is_same_v<T, bool>;
  std::vector<std::conditional_t<direct, T, detail::item_bytes_t<T>>> read(view.size());
  detail::download_bytes(read.data(), view.data(), view.size() * sizeof(T), view.context());
  if constexpr (direct) {
    return read;
  } else {
    const auto* items = reinterpret_cast<const T*>(read.data());
    return std::vector<T>(items, items + view.size());
  }
}

template <class T>
std::vector<T> from_mem(const mem_t<T>& mem) {
  return mem.empty() ? std::vector<T>() : gantry::from_mem(mem.view());
}

}  // namespace gantry
