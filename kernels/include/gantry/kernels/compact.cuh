#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/compact_kernel.cuh>

namespace gantry {
namespace detail {

/// Compact's output need only hold what is kept, so another block may begin at its next 256-byte boundary.
inline extent_t first_block_of(extent_t out) {
  out.bytes = std::min<std::size_t>(out.bytes, block_alignment - misalignment(out.start, block_alignment));
  return out;
}

/// Leaves the number kept in `*kept`, which is `returned` where that is not null.
template <class Source, class Out, class Predicate, class Kept>
void compact_to(Source source, const count_t& count, Out out, Predicate predicate, Kept kept,
                std::int64_t* returned, context_t& context) {
  using T =
      std::conditional_t<std::is_void_v<typename Source::item_t>, written_by_t<Out>, typename Source::item_t>;
  if constexpr (check_accumulator<T>()) {
    if constexpr (check_output<Out, T>() && check_output<Kept, std::int64_t>()) {
      const extent_t in = extent("the input", pointer_of(source), count.bound());
      const extent_t most = extent("the output", out, count.bound());
      const extent_t known = first_block_of(most);
      // An output of items no wider than the input's never gets ahead of the reads, if it starts before them.
      check_apart_or_in_place(most.item_bytes <= in.item_bytes ? known : most, in);
      check_apart(known, {extent(count)});
      check_apart(extent("the number kept", kept, 1), {in, known, extent(count)});

      if (!context.is_host()) {
        launch_tiles(compact_kernel<T, Source, Out, Kept, Predicate>, {source, count, out, kept, predicate},
                     {sizeof(T)}, context, returned);
      } else if constexpr (Source::on_host && host_can_call<Predicate, T> && host_can_write<Out, T> &&
                           host_can_write<Kept, std::int64_t>) {
        if constexpr (!std::is_void_v<visible_result_t<Predicate, T>>) {
          std::int64_t size = 0;
          for (std::int64_t i = 0, end = count.read(); i < end; ++i) {
            T item = source(i);
            if (predicate(item)) detail::write(out, size++, item);
          }
          detail::write(kept, 0, size);
        }
      } else {
        refuse_on_host("compact");
      }
    }
  }
}

template <class Source, class Out, class Predicate>
std::int64_t compact_and_return(Source source, const count_t& count, Out out, Predicate predicate,
                                context_t& context) {
  std::int64_t kept = 0;
  compact_to(source, count, unwrap(out), portable(predicate), &kept, &kept, context);
  return kept;
}

}  // namespace detail

/// Copies the items that satisfy `predicate` to `out`, in order, and leaves their number in `*kept`, without
/// waiting. The output may be the input.
template <class In, class Out, class Predicate, class Kept>
void compact(In in, count_t count, Out out, Predicate predicate, Kept kept, context_t& context) {
  detail::compact_to(detail::read_from(in), count, detail::unwrap(out), detail::portable(predicate),
                     detail::unwrap(kept), nullptr, context);
}

/// Waits, and returns the number kept.
template <class In, class Out, class Predicate>
std::int64_t compact(In in, count_t count, Out out, Predicate predicate, context_t& context) {
  return detail::compact_and_return(detail::read_from(in), count, out, predicate, context);
}

/// As `compact`, over `f(0), f(1), ...`.
template <class F, class Out, class Predicate, class Kept>
void transform_compact(F f, count_t count, Out out, Predicate predicate, Kept kept, context_t& context) {
  detail::compact_to(detail::call_with_index(f), count, detail::unwrap(out), detail::portable(predicate),
                     detail::unwrap(kept), nullptr, context);
}

template <class F, class Out, class Predicate>
std::int64_t transform_compact(F f, count_t count, Out out, Predicate predicate, context_t& context) {
  return detail::compact_and_return(detail::call_with_index(f), count, out, predicate, context);
}

}  // namespace gantry
