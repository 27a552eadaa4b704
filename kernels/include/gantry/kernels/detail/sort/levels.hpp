#pragma once

// What the kernels of a sample sort leave for each other.
//
// A segment is a range of the output whose rows are known, but not their order. A level cuts each of its
// segments into tiles, and partitions every tile where it lies. So a bin's rows are one piece of each tile. A
// bin becomes a segment of the next level. After the last level, neighbouring bins are packed into leaves,
// each for one thread block to sort.

#include <cstdint>

#include <gantry/kernels/detail/core/compiler.cuh>

namespace gantry::detail {

/// The entries for a segment's bins, of which one takes the places that a tile has beyond its rows. A wide
/// level has twice as many.
inline constexpr int usual_pitch = 512;

struct row_range_t {
  std::int64_t start;
  std::int64_t size;
};

/// Where rows lie: in bins `first_bin` to `end_bin` of `tiles` tiles, or with no tiles, all together.
struct pieces_t {
  std::int64_t start;  ///< Of the first tile, or of the rows.
  int first_tile = 0;
  int tiles = 0;
  int first_bin = 0;
  int end_bin = 0;

  GANTRY_DEVICE pieces_t after(int skipped_tiles, int tile_rows) const {
    return {start + std::int64_t{skipped_tiles} * tile_rows, first_tile + skipped_tiles,
            tiles - skipped_tiles, first_bin, end_bin};
  }
};

/// The rows that a thread block gathers, a tile or a leaf: `size` of those in `from`, after `skip`.
struct alignas(16) chunk_t {
  pieces_t from;
  std::int64_t skip;
  std::int64_t to;
  int size;
  int segment;  ///< That of a tile. For a leaf, whether its keys are all equal.
};

/// It has no padding, which nvcc would copy by bytes.
struct alignas(16) segment_t {
  pieces_t from;
  row_range_t rows;
  int first_tile;
  int tiles;
  int all_equal;

  // The plan kernel sets the rest.
  int has_equal_bins = 0;
  int bins = 0;
  int depth = 0;  ///< Of the tree of splitters, or 0 for bins of equal width.

  std::uint32_t linear_bins[8]{};

  /// Where the `size` rows of some bins lie, once all tiles are partitioned.
  GANTRY_DEVICE pieces_t pieces_of(int bin, int end_bin, std::int64_t size) const {
    if (size == rows.size) return {rows.start};
    return {rows.start, first_tile, tiles, bin, end_bin};
  }

  GANTRY_DEVICE bool is_equal(const bool* equal_bins, int bin) const {
    return all_equal != 0 || (has_equal_bins != 0 && equal_bins[bin]);
  }
};

/// Two counts that one atomic addition raises: a level's segments and their tiles.
struct alignas(8) level_size_t {
  int segments;
  int tiles;
};

struct piece_t {
  int row;  ///< From the start of the pieces' first tile.
  int size;
};

/// Where each bin starts in each tile of a level.
struct piece_table_t {
  std::uint16_t* starts;
  int tile_stride;
  int bin_stride;
  int tile_rows;

  GANTRY_DEVICE std::uint16_t& at(int tile, int bin) const {
    return starts[std::int64_t{tile} * tile_stride + std::int64_t{bin} * bin_stride];
  }

  /// Those beyond the last tile are empty.
  GANTRY_DEVICE piece_t piece(const pieces_t& from, int nth) const {
    if (nth >= from.tiles) return {};
    const int begin = at(from.first_tile + nth, from.first_bin);
    return {nth * tile_rows + begin, at(from.first_tile + nth, from.end_bin) - begin};
  }
};

struct level_t {
  level_size_t* size;
  segment_t* segments;
  chunk_t* tiles;  ///< Null where the one segment is the whole input.
  int most_tiles;
  piece_table_t table;

  /// For each segment, `size_copies` partial sums of the bins' sizes, two to a word. Tiles add to the copies
  /// in turn, which keeps each under 2^32, and additions to one address are slow.
  unsigned long long* bin_sizes;
  int size_copies;  ///< A power of two.
  // These have `pitch` entries for each segment.
  void* splitters;  ///< A search tree in breadth-first order, from entry 1.
  bool* equal_bins;
  int pitch;  ///< A power of two, and more than any segment's bins.

  int bin_allowance;  ///< How many times the bins that `mean_bin` implies a segment may have.
  int first_samples_per_bin;
  int samples_per_bin;
  std::int64_t mean_bin;     ///< The rows that a bin should have,
  std::int64_t largest_bin;  ///< and the most that the next step takes well.

  GANTRY_DEVICE unsigned long long* sizes_of(int segment, int copy) const {
    return bin_sizes + (std::int64_t{segment} * size_copies + copy) * (pitch / 2);
  }
};

/// A leaf of a bin that one thread block cannot hold, which is yet to be merged with the others.
struct unmerged_t {
  row_range_t bin;
  std::int64_t offset;
};

struct leaf_counts_t {
  int leaves;
  int unmerged;
  int merge_passes;
  unsigned long long tickets;
  unsigned long long merged;
};

struct leaves_t {
  leaf_counts_t* counts;
  chunk_t* chunks;  ///< Null where blocks find their own.
  unmerged_t* unmerged;
  int most;      ///< What `chunks` has room for.
  int capacity;  ///< The most rows of a leaf.
};

}  // namespace gantry::detail
