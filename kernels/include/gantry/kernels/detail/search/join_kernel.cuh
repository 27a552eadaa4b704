#pragma once

// A join in three steps. One search finds each left row's first match and counts its matches, a scan turns
// the counts of groups of rows into offsets, and the warps then write equal shares of the matches.

#include <algorithm>
#include <bit>
#include <cstdint>

#include <gantry/kernels/detail/search/kernel.cuh>
#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/detail/warp/owners.cuh>

namespace gantry {

/// The indices of two equal keys.
struct alignas(16) match_t {
  std::int64_t left;
  std::int64_t right;
};

namespace detail {

namespace tuning {
/// Short shares keep the warps' reads and writes close together in memory, and even out the SMs' ends.
struct join_t {
  int groups_for_another_wave = 4;  ///< For each warp.
  int waves = 64;
};
}  // namespace tuning

/// The right rows that match one left row.
struct right_range_t {
  std::int64_t first;
  std::int64_t count;
};

/// What the search leaves for the other steps. It is the search's sink.
template <class Right, class Compare>
struct matches_found_t {
  static constexpr bool runs_on_host = true;
  static constexpr bool sums = true;

  Right right;
  Compare compare;
  /// A word for each left row, with its first match above its count. A count that fills its bits stands for
  /// that many or more. Words have 32 bits if that leaves the count two.
  std::uint32_t* words = nullptr;
  bool long_words = false;
  int count_bits = 0;
  std::int64_t* offsets = nullptr;  ///< Counts, until they are scanned. There is one more than the groups.
  std::int64_t* offset_count = nullptr;

  void fit_words_to(std::uint64_t right_bound) {
    const auto place_bits = static_cast<int>(std::bit_width(right_bound));
    long_words = place_bits > 30;
    count_bits = std::min((long_words ? 64 : 32) - place_bits, 30);
  }

  template <class Needle>
  GANTRY_HOST_DEVICE std::int64_t put(std::int64_t row, const Needle& needle, std::int64_t first,
                                      std::int64_t among) {
    // `range_of` counts a full word again. On unsorted keys only the same method gives the same count.
    const std::int64_t count = count_matches(needle, first, among);
    const auto noted = static_cast<std::uint32_t>(count < most_noted() ? count : most_noted());
    if (long_words) {
      reinterpret_cast<std::uint64_t*>(words)[row] = static_cast<std::uint64_t>(first) << count_bits | noted;
    } else {
      words[row] = static_cast<std::uint32_t>(first) << count_bits | noted;
    }
    return count;
  }

  /// `put` for `U` rows a warp apart, whose few matches are counted in step and in 32 bits. Returns their
  /// sum, or -1 if it has put none.
  template <int U, class Needle>
  GANTRY_DEVICE int put_few(std::int64_t row, const raw_t<Needle> (&needles)[U],
                            const std::int64_t (&places)[U], std::int64_t among) {
    constexpr unsigned few = 8;
    unsigned lasts[U];  // Of the matches so far.
    unsigned furthest = 0;
#pragma unroll
    for (int u = 0; u < U; ++u) furthest = max(furthest, lasts[u] = static_cast<unsigned>(places[u]));
    if (long_words || furthest + few > static_cast<unsigned>(among)) return -1;

    const auto keys = as_base(right.items);
    bool has_match[U];
#pragma unroll
    for (int u = 0; u < U; ++u) has_match[u] = is_match(needles[u].value, keys + lasts[u], 0);
#pragma unroll
    for (unsigned half = few / 2; half > 0; half /= 2) {
#pragma unroll
      for (int u = 0; u < U; ++u)
        if (has_match[u] && is_match(needles[u].value, keys + lasts[u], half)) lasts[u] += half;
    }
    unsigned counts[U];
    unsigned most = 0;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      counts[u] = lasts[u] - static_cast<unsigned>(places[u]) + static_cast<unsigned>(has_match[u]);
      most = max(most, counts[u]);
    }
    if (most >= min(few, most_noted())) return -1;

    int sum = 0;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      (words + row)[u * warp_size] = static_cast<unsigned>(places[u]) << count_bits | counts[u];
      sum += counts[u];
    }
    return sum;
  }

  GANTRY_HOST_DEVICE void put_sum(std::int64_t group, std::int64_t sum) const { offsets[group] = sum; }
  GANTRY_HOST_DEVICE void put_groups(std::int64_t groups) const {
    offsets[groups] = 0;
    *offset_count = groups + 1;
  }

  GANTRY_HOST_DEVICE std::uint64_t word_of(std::int64_t row) const {
    return long_words ? reinterpret_cast<const std::uint64_t*>(words)[row] : words[row];
  }

  /// The words of `U` rows from `first` on, where those from `end` on have no matches.
  template <int U>
  GANTRY_DEVICE void read_words(std::int64_t first, std::int64_t end, std::uint64_t (&read)[U]) const {
    if (long_words || first + U > end) {
#pragma unroll
      for (int u = 0; u < U; ++u) read[u] = first + u < end ? word_of(first + u) : 0;
      return;
    }
    pack_t<std::uint32_t, U> pack;
    pack.load(words + first);
    if (first + 2 * U * warp_size < end) prefetch_line(words + first + 2 * U * warp_size);
#pragma unroll
    for (int u = 0; u < U; ++u) read[u] = pack.get(u);
  }

  GANTRY_HOST_DEVICE int most_noted() const { return (1 << count_bits) - 1; }

  GANTRY_HOST_DEVICE right_range_t noted_in(std::uint64_t word) const {
    return {static_cast<std::int64_t>(word >> count_bits), static_cast<int>(word & most_noted())};
  }

  template <class Left>
  GANTRY_HOST_DEVICE right_range_t range_of(std::uint64_t word, Left& left, std::int64_t row,
                                            std::int64_t among) {
    right_range_t range = noted_in(word);
    if (range.count == most_noted()) range.count = count_matches(left(row), range.first, among);
    return range;
  }

 private:
  /// Whether `keys[k]`, which is not before the needle's lower bound, equals the needle.
  template <class Needle, class Keys>
  GANTRY_HOST_DEVICE bool is_match(const Needle& needle, Keys keys, std::int64_t k) {
    const typename Right::item_t key = keys[k];
    return !compare(needle, key);
  }

  /// Counts any number, by galloping.
  template <class Needle>
  GANTRY_HOST_DEVICE std::int64_t count_matches(const Needle& needle, std::int64_t first,
                                                std::int64_t among) {
    const auto matches = [&](std::int64_t k) { return is_match(needle, right.items + first, k); };
    const std::int64_t most = among - first;
    std::int64_t known = 0;
    while (known < most - known && matches(2 * known)) known = 2 * known + 1;
    return partition_index(known, known < most - known ? 2 * known : most, matches);
  }
};

/// Writes the first `capacity` matches, and leaves the number of all in `*matched` unless that is null.
template <class Left, class Found, class Out, class Matched, bool host_can_search>
struct write_matches_job_t {
  static constexpr int group = group_needles<Left>;
  static constexpr bool runs_on_host =
      host_can_search && host_can_write<Out, match_t> && host_can_write<Matched, std::int64_t>;
  static constexpr int most_threads = tuning::search_threads;
  static constexpr int fewest_blocks = 0;

  Left left;
  count_t left_count;
  count_t right_count;
  Found found;
  Out out;
  std::int64_t capacity;
  Matched matched;

  /// The warps share out the merge of the groups with the matches, so neither a row with many matches nor
  /// many rows with none hold one up. A group that is no larger than a share goes whole to the one it ends
  /// in.
  GANTRY_DEVICE void run() {
    const std::int64_t rows = left_count.read();
    const std::int64_t among = right_count.read();
    const std::int64_t groups = ceil_div(rows, group);
    if (blockIdx.x == 0 && threadIdx.x == 0) write_total(matched, found.offsets[groups]);
    const auto work_before = [&](std::int64_t g) { return min(found.offsets[g], capacity) + g * group_work; };
    const std::int64_t work = work_before(groups);
    const std::int64_t share = clamp(ceil_div(work, grid_warps()), group, most_share);
    for (std::int64_t begin = grid_warp_id() * share; begin < work; begin += grid_warps() * share) {
      std::int64_t g =
          partition_point<warp_size>(0, groups, [&](std::int64_t k) { return work_before(k + 1) <= begin; });
      for (; g < groups && work_before(g) < begin + share; ++g) {
        const std::int64_t matches = found.offsets[g + 1] - found.offsets[g];
        std::int64_t from = found.offsets[g];
        std::int64_t to = min(found.offsets[g + 1], capacity);
        if (matches > share) {
          from = max(from, begin - g * group_work);
          to = min(to, begin + share - g * group_work);
        } else if (work_before(g + 1) > begin + share) {
          break;
        }
        if (from < to) write_group(g, rows, among, from, static_cast<int>(to - from), to - from < matches);
      }
    }
  }

  void on_gpu(context_t& context) {
    const kernel_t kernel = kernel_for<write_matches_job_t>(context);
    const std::int64_t work = std::max(left_count.bound(), capacity);
    shape_t shape = tuning::one_wave(kernel, work, group, sizeof(listed_rows_t));
    if (left_count.place() == nullptr) {
      const tuning::join_t& join = tuned<tuning::join_t>;
      shape_t waves = shape;
      waves.cover_in_waves(kernel, left_count.bound(), join.groups_for_another_wave, join.waves);
      shape.blocks = std::max(shape.blocks, waves.blocks);
    }
    launch_job(kernel, shape, *this, context.stream());
  }

  void on_host() {
    const std::int64_t rows = left_count.read();
    write_total(matched, found.offsets[ceil_div(rows, group)]);
    host::for_each_range(rows, [job = *this](std::int64_t first, std::int64_t last, int /*worker*/) mutable {
      const std::int64_t among = job.right_count.read();
      for (std::int64_t row = first, place = job.found.offsets[first / group]; row < last; ++row) {
        const right_range_t range = job.found.range_of(job.found.word_of(row), job.left, row, among);
        for (std::int64_t k = 0; k < range.count && place < job.capacity; ++k)
          detail::write(job.out, place++, match_t{row, range.first + k});
      }
    });
  }

 private:
  static constexpr int group_work = group / 4;  // A match has four times the bytes of a word.
  static constexpr int place_bits = 24;         // Within a share. The rest of a word counts a group's rows.
  static constexpr int most_share = (1 << place_bits) - 1;
  static constexpr int U = group / warp_size;
  static constexpr int group_bits = std::countr_zero(unsigned{group});

  /// For each row with matches to write: its right index less its place, times `group`, plus its number in
  /// the group.
  using listed_rows_t = std::int64_t[group];

  /// Writes those of a group's matches that are among the `size` from `from` on, and `is_part` says
  /// that it has others. Each lane lists some neighbouring rows, and the lanes then take neighbouring
  /// matches.
  GANTRY_DEVICE void write_group(std::int64_t g, std::int64_t rows, std::int64_t among, std::int64_t from,
                                 int size, bool is_part) {
    const std::int64_t mine = g * group + lane_id() * U;
    std::uint64_t words[U];
    found.read_words(mine, rows, words);
    right_range_t ranges[U];
    bool is_full = false;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      ranges[u] = found.noted_in(words[u]);
      is_full |= ranges[u].count == found.most_noted();
    }
    if (is_part || __any_sync(all_lanes, static_cast<int>(is_full)) != 0) [[unlikely]] {
#pragma unroll
      for (int u = 0; u < U; ++u) ranges[u] = found.range_of(words[u], left, mine + u, among);
      trim(ranges, from - found.offsets[g], size);
    }

    unsigned sums = 0;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const auto count = static_cast<unsigned>(ranges[u].count);
      sums += count + (min(count, 1U) << place_bits);
    }
    const unsigned before = warp_running_sum(sums) - sums;
    auto& list = reinterpret_cast<listed_rows_t*>(dynamic_shared())[warp_id()];
    std::int64_t* entry = list + (before >> place_bits);
    auto start = static_cast<int>(before & most_share);
    int starts[U];
    __syncwarp();
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const auto count = static_cast<int>(ranges[u].count);
      starts[u] = count > 0 ? start : no_start;
      if (count > 0) *entry++ = (ranges[u].first - start) * group + lane_id() * U + u;
      start += count;
    }
    __syncwarp();

    auto to = as_base(out + from);
    int passed = -1;
    // Two matches fill a sector.
#pragma unroll 1
    for (int first = -static_cast<int>(from & 1); first < size; first += warp_size) {
      const unsigned starting = starts_from(first, starts);
      const int place = first + lane_id();
      if (static_cast<unsigned>(place) < static_cast<unsigned>(size)) {
        const std::int64_t listed = list[passed + __popc(starting & lanes_through_mine())];
        detail::write(to, place, match_t{g * group | (listed & (group - 1)), (listed >> group_bits) + place});
      }
      passed += __popc(starting);
    }
  }

  /// Leaves in the warp's ranges only the `size` matches that follow the first `skipped`.
  GANTRY_DEVICE static void trim(right_range_t (&ranges)[U], std::int64_t skipped, int size) {
    std::int64_t sum = 0;
#pragma unroll
    for (int u = 0; u < U; ++u) sum += ranges[u].count;
    std::int64_t start = warp_running_sum(sum) - sum - skipped;
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const std::int64_t end = start + ranges[u].count;
      const int begin = clamp_to(start, size);
      ranges[u] = {ranges[u].first + (begin - start), clamp_to(end, size) - begin};
      start = end;
    }
  }
};

}  // namespace detail
}  // namespace gantry
