#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

namespace gantry::detail::host {

/// A stable sort that stays within its items whatever the comparator answers. `std::stable_sort` leaves it to
/// the comparator to end an insertion.
template <class T, class Compare>
void merge_sort(T* items, std::int64_t count, Compare compare) {
  constexpr std::int64_t run = 8;
  for (std::int64_t i = 1; i < count; ++i) {
    const T item = items[i];
    std::int64_t place = i;
    for (; place % run != 0 && compare(item, std::as_const(items[place - 1])); --place)
      items[place] = items[place - 1];
    items[place] = item;
  }
  if (count <= run) return;
  const auto spare = std::make_unique_for_overwrite<T[]>(count);
  const auto before = [&](const T& a, const T& b) { return static_cast<bool>(compare(a, b)); };
  T* from = items;
  T* to = spare.get();
  for (std::int64_t width = run; width < count; width *= 2, std::swap(from, to)) {
    for (std::int64_t first = 0; first < count; first += 2 * width) {
      T* const middle = from + std::min(first + width, count);
      std::merge(from + first, middle, middle, from + std::min(first + 2 * width, count), to + first, before);
    }
  }
  if (from != items) std::copy_n(from, count, items);
}

}  // namespace gantry::detail::host
