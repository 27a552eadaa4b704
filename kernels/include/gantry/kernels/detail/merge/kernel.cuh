#pragma once

// Merge by merge path (Green, McColl and Bader, "GPU Merge Path", 2012). A block stages the keys that make up
// one tile of the output. Each thread merges a run of it, noting only where each key lies, and the warps then
// move keys and values with coalesced stores. Whatever the keys' order, every place stays within the inputs.

#include <cstdint>
#include <type_traits>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/host/loops.cuh>
#include <gantry/kernels/detail/merge/tuning.hpp>
#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/detail/warp/neighbours.cuh>
#include <gantry/kernels/transform.cuh>

namespace gantry::detail {

/// The keys or the values of a merge.
template <class A, class B, class Out>
struct merged_column_t {
  using item_t = typename A::item_t;
  static constexpr int item_bytes = sizeof(item_t);
  static constexpr bool on_host = A::on_host && B::on_host && host_can_write<Out, item_t>;
  static std::size_t bytes(std::int64_t count) { return bytes_of_pass<A, Out>(count); }

  A a;
  B b;
  Out out;

  GANTRY_HOST_DEVICE item_t read(bool from_b, std::int64_t index) {
    if constexpr (std::is_same_v<A, B> && reads_memory<A>) {
      return (from_b ? b.items : a.items)[index];
    } else {
      return from_b ? b(index) : a(index);
    }
  }
};

/// The values of a merge of keys alone.
struct no_column_t {
  using item_t = void;
  static constexpr int item_bytes = 0;
  static constexpr bool on_host = true;
  static std::size_t bytes(std::int64_t /*count*/) { return 0; }
};

template <class Key, class Compare>
GANTRY_HOST_DEVICE bool goes_first(const Key& key, const Key& other, Compare& compare) {
  return static_cast<bool>(compare(key, other));
}

/// The search for how many of the first `diagonal` merged keys come from the first input.
template <class Index>
struct diagonal_t {
  Index diagonal;
  Index low;
  Index high;

  GANTRY_HOST_DEVICE diagonal_t(Index wanted, Index a_size, Index b_size)
      : diagonal(wanted < a_size + b_size ? wanted : a_size + b_size),
        low(diagonal > b_size ? diagonal - b_size : 0),
        high(diagonal < a_size ? diagonal : a_size) {}

  /// Says, for an index of the first input, whether its key is among them.
  template <class A, class B, class Compare>
  GANTRY_HOST_DEVICE auto takes(A& a, B& b, Compare& compare) const {
    return [&, last = diagonal - 1](Index i) { return !goes_first(b(last - i), a(i), compare); };
  }

  template <class A, class B, class Compare>
  GANTRY_HOST_DEVICE Index split(A& a, B& b, Compare& compare) const {
    return partition_index<Index>(low, high, takes(a, b, compare));
  }
};

template <class Keys, class Compare>
struct split_tiles_t {
  Keys keys;
  count_t a_count;
  count_t b_count;
  Compare compare;
  int tile_items;
  std::int64_t* splits;

  GANTRY_DEVICE void operator()(std::int64_t tile) {
    splits[tile] = diagonal_t<std::int64_t>(tile * tile_items, a_count.read(), b_count.read())
                       .split(keys.a, keys.b, compare);
  }
};

template <class Keys, class Values, class Compare>
struct merge_columns_job_t {
  using key_t = typename Keys::item_t;
  static constexpr bool has_values = !std::is_same_v<Values, no_column_t>;
  static constexpr bool stages_values = has_values && Values::item_bytes <= tuning::staged_value_bytes;
  static constexpr bool runs_on_host =
      Keys::on_host && Values::on_host && host_can_call<Compare, key_t, key_t>;
  static constexpr int most_threads = tuning::block_threads(sizeof(key_t));
  static constexpr int fewest_blocks = 0;

  Keys keys;
  Values values;
  count_t a_count;
  count_t b_count;
  Compare compare;
  int run_items = 0;
  const std::int64_t* splits = nullptr;  // Of each tile's start. If null, the blocks find their own.

  GANTRY_DEVICE void run() {
    const std::int64_t a_size = a_count.read();
    const std::int64_t b_size = b_count.read();
    const int tile_items = run_items * blockDim.x;
    for (std::int64_t tile = blockIdx.x; tile * tile_items < a_size + b_size; tile += gridDim.x) {
      if (tile != blockIdx.x) __syncthreads();
      const std::int64_t first = tile * tile_items;
      const int size = clamp_to(a_size + b_size - first, tile_items);
      const std::int64_t* const ends =
          splits != nullptr ? splits + tile : split_tile(first, size, a_size, b_size);
      part_t a{.first = ends[0], .size = clamp_to(ends[1] - ends[0], size)};
      part_t b{.first = first - a.first, .size = size - a.size};
      stage(keys.a, a, a_size, staged(), 0);
      stage(keys.b, b, b_size, staged(), a.at + a.size);
      [[maybe_unused]] part_t a_values = a;
      [[maybe_unused]] part_t b_values = b;
      if constexpr (stages_values) {
        stage(values.a, a_values, a_size, staged_values(), 0);
        stage(values.b, b_values, b_size, staged_values(), a_values.at + a.size);
      } else if constexpr (has_values) {
        prefetch_part(values.a, a);
        prefetch_part(values.b, b);
      }
      await_async_copies();
      __syncthreads();
      merge_run(a, b);
      __syncwarp();
      write_warp(first, a, b, a_values.at - a.at, b_values.at - b.at);
    }
  }

  void on_gpu(context_t& context) {
    const std::int64_t bound = a_count.bound() + b_count.bound();
    if (bound == 0) return;
    const kernel_t kernel = kernel_for<merge_columns_job_t>(context);
    shape_t shape = tuning::merge_tiles(kernel, bound, sizeof(key_t), stages_values ? Values::item_bytes : 0);
    shape.fit_to(kernel, a_count);
    shape.fit_to(kernel, b_count);
    run_items = shape.run;
    mem_t<std::int64_t> scratch;
    if (shape.tiles >
        std::int64_t{tuned<tuning::merge_t>.waves_in_one_launch} * shape.resident_blocks(kernel)) {
      scratch = mem_t<std::int64_t>(shape.tiles + 1, context);
      splits = scratch.data();
      gantry::transform(
          split_tiles_t<Keys, Compare>{keys, a_count, b_count, compare, shape.tile_items(), scratch.data()},
          shape.tiles + 1, context);
    }
    launch_job(kernel, shape, *this, context.stream());
  }

  void on_host() {
    const std::int64_t a_size = a_count.read();
    const std::int64_t b_size = b_count.read();
    host::for_each_range(a_size + b_size,
                         [=, job = *this](std::int64_t first, std::int64_t last, int /*worker*/) mutable {
                           job.merge_on_host(first, last, a_size, b_size);
                         });
  }

 private:
  /// What a tile has of one input: `size` keys from `first` on, staged from place `at` on.
  struct part_t {
    std::int64_t first;
    int size;
    int at = 0;
  };

  struct ends_t {
    std::int64_t splits[2];
  };

  /// The places come first in shared memory. There are a multiple of 32, which leaves the keys aligned.
  GANTRY_DEVICE static std::uint16_t* places() { return reinterpret_cast<std::uint16_t*>(dynamic_shared()); }
  GANTRY_DEVICE key_t* staged() const { return reinterpret_cast<key_t*>(places() + run_items * blockDim.x); }
  GANTRY_DEVICE auto* staged_values() const {
    char* const end =
        reinterpret_cast<char*>(staged() + run_items * blockDim.x) + tuning::merge_spare(sizeof(key_t));
    return reinterpret_cast<typename Values::item_t*>(end);
  }

  template <class T>
  GANTRY_DEVICE static T item_at(const T* place) {
    pack_t<T> item;
    item.load(place);
    return item.get();
  }

  /// Each half of the first warp finds one end of the tile.
  GANTRY_DEVICE const std::int64_t* split_tile(std::int64_t first, int size, std::int64_t a_size,
                                               std::int64_t b_size) {
    constexpr int lanes = warp_size / 2;
    auto& ends = block_shared<ends_t>();
    if (warp_id() == 0) {
      const diagonal_t<std::int64_t> end(first + lane_id() / lanes * size, a_size, b_size);
      const std::int64_t split =
          partition_point<lanes>(end.low, end.high, end.takes(keys.a, keys.b, compare));
      if (lane_id() % lanes == 0) ends.splits[lane_id() / lanes] = split;
    }
    __syncthreads();
    return ends.splits;
  }

  /// Starts to stage a part at `to[free]` or soon after. Where the input has items on both sides of it, the
  /// whole sectors around it are copied.
  template <class Input, class T>
  GANTRY_DEVICE static void stage(Input& input, part_t& part, [[maybe_unused]] std::int64_t count, T* to,
                                  int free) {
    part.at = free;
    if constexpr (has_async_copy && reads_memory<Input> && Input::packs && alignof(T) == sizeof(T)) {
      constexpr int N = vector_bytes / sizeof(T);
      constexpr int sector_items = sector_bytes / sizeof(T);
      const int start = (free + sector_items - 1) / sector_items * sector_items;
      const int skew = misalignment(input.items + part.first, sector_bytes) / sizeof(T);
      const int copied = (skew + part.size + N - 1) / N * N;
      part.at = start + skew;
      if (part.first >= skew && part.first - skew + copied <= count) {
        const T* const from = input.items + (part.first - skew);
        for (int i = threadIdx.x * N; i < copied; i += blockDim.x * N) copy_async(to + start + i, from + i);
        return;
      }
    }
#pragma unroll 4
    for (int i = threadIdx.x; i < part.size; i += blockDim.x)
      detail::write(to, part.at + i, input(part.first + i));
  }

  template <class Input>
  GANTRY_DEVICE static void prefetch_part(const Input& input, const part_t& part) {
    if constexpr (reads_memory<Input>) {
      if (threadIdx.x == 0) prefetch(input.items + part.first, part.size * Input::item_bytes);
    }
  }

  /// Notes the place of each key of this thread's run. The key after a part's last is read, but not compared.
  GANTRY_DEVICE void merge_run(const part_t& a, const part_t& b) {
    const key_t* const tile = staged();
    auto in_a = [&](int i) { return item_at(tile + a.at + i); };
    auto in_b = [&](int i) { return item_at(tile + b.at + i); };
    const diagonal_t<int> start(threadIdx.x * run_items, a.size, b.size);
    const int split = start.split(in_a, in_b, compare);
    int i = a.at + split;
    int j = b.at + start.diagonal - split;
    raw_t<key_t> from_a(item_at(tile + i));
    raw_t<key_t> from_b(item_at(tile + j));
    std::uint16_t* const mine = places() + start.diagonal;
    const int size = min(a.size + b.size - start.diagonal, run_items);
#pragma unroll 2
    for (int k = 0; k < size; ++k) {
      const bool takes_b =
          i == a.at + a.size || (j < b.at + b.size && goes_first(from_b.value, from_a.value, compare));
      const int place = takes_b ? j : i;
      mine[k] = place;
      const key_t next = item_at(tile + place + 1);
      if (takes_b) {
        from_b.set(next);
        ++j;
      } else {
        from_a.set(next);
        ++i;
      }
    }
  }

  GANTRY_DEVICE void write_warp(std::int64_t tile_first, const part_t& a, const part_t& b,
                                [[maybe_unused]] int a_shift, [[maybe_unused]] int b_shift) {
    const int first = warp_id() * warp_size * run_items;
    const int size = min(a.size + b.size - first, warp_size * run_items);
    if (size <= 0) return;
    const std::uint16_t* const mine = places() + first;
    const auto gather = [&](auto out, auto read_place) {
      auto read = [&](std::int64_t k) { return read_place(mine[k]); };
      index_input_t<decltype(read)> input{read};
      map<store_t::global, tuning::merge_depth(sizeof(read(0)))>(input, 0, size, out + (tile_first + first));
    };
    gather(keys.out, [&](int place) { return item_at(staged() + place); });
    if constexpr (stages_values) {
      gather(values.out, [&](int place) {
        return item_at(staged_values() + (place + (place >= b.at ? b_shift : a_shift)));
      });
    } else if constexpr (has_values) {
      gather(values.out, [&](int place) {
        const bool from_b = place >= b.at;
        return values.read(from_b, place + (from_b ? b.first - b.at : a.first - a.at));
      });
    }
  }

  void merge_on_host(std::int64_t first, std::int64_t last, std::int64_t a_size, std::int64_t b_size) {
    std::int64_t i = diagonal_t<std::int64_t>(first, a_size, b_size).split(keys.a, keys.b, compare);
    for (std::int64_t j = first - i; i + j < last;) {
      const bool from_b = i == a_size || (j < b_size && goes_first(keys.b(j), keys.a(i), compare));
      detail::write(keys.out, i + j, keys.read(from_b, from_b ? j : i));
      if constexpr (has_values) detail::write(values.out, i + j, values.read(from_b, from_b ? j : i));
      ++(from_b ? j : i);
    }
  }
};

}  // namespace gantry::detail
