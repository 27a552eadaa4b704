#pragma once

#include <cstdint>
#include <type_traits>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/core/order_checks.cuh>
#include <gantry/kernels/detail/reduce/by_key_kernel.cuh>
#include <gantry/kernels/detail/reduce/run_lengths_kernel.cuh>
#include <gantry/kernels/detail/select/checks.cuh>

namespace gantry {
namespace detail {

/// Folds in `T`s, and leaves the number of runs in `*runs`, which is `returned` where that is not null.
/// `values_read` is the extent of the values, if there are any.
template <class T, class Keys, class Values, class KeysOut, class ValuesOut, class Op, class Runs>
void fold_runs(const call_t& call, Keys keys, Values values, const extent_t& values_read,
               const count_t& count, KeysOut keys_out, ValuesOut values_out, Op op, Runs runs, void* returned,
               context_t& context) {
  using key_t = typename Keys::item_t;
  if constexpr (check_copy<KeysOut, key_t>() && check_equality<key_t>() && check_item_type<T>() &&
                check_output<ValuesOut, T>() && check_output<Runs, std::int64_t>()) {
    const extent_t keys_read = extent("the input of keys", keys.items, count.bound());
    const extent_t keys_written = check_selected_keys<Keys>("the output of keys", keys_out, keys_read, count);
    const extent_t values_written =
        check_selected(std::is_same_v<Values, no_input_t> ? "the output of lengths" : "the output of values",
                       values_out, values_read, count);
    check_apart(keys_written, {values_read, values_written});
    check_apart(values_written, {keys_read});
    check_number("the number of runs", runs, returned, count,
                 {keys_read, values_read, keys_written, values_written}, context);
    using job_t = reduce_by_key_job_t<T, Keys, Values, KeysOut, ValuesOut, Op, Runs>;
    using lengths_job_t = run_lengths_job_t<Keys, KeysOut, ValuesOut, Runs>;
    if constexpr (std::is_same_v<Values, no_input_t>) {
      enter(call, lengths_job_t{{}, keys, count, keys_out, values_out, runs, returned}, context);
    } else {
      enter(call, job_t{{}, keys, values, count, keys_out, values_out, op, runs, returned}, context);
    }
  }
}

template <class Keys, class Values, class KeysOut, class ValuesOut, class Op, class Groups>
void reduce_by_key_to(Keys keys, Values values, const count_t& count, KeysOut keys_out, ValuesOut values_out,
                      Op op, Groups groups, void* returned, context_t& context) {
  const call_name_t named("reduce_by_key");
  const std::int64_t bound = count.bound();
  fold_runs<accumulator_t<no_init_t, typename Values::item_t, ValuesOut>>(
      {"reduce_by_key", bound, bytes_of_pass<Keys>(bound) + bytes_of_pass<Values>(bound)}, keys, values,
      extent("the input of values", values.items, bound), count, keys_out, values_out, fold_operator(op),
      groups, returned, context);
}

template <class Keys, class KeysOut, class LengthsOut, class Runs>
void encode_runs_to(Keys keys, const count_t& count, KeysOut keys_out, LengthsOut lengths_out, Runs runs,
                    void* returned, context_t& context) {
  const call_name_t named("run_length_encode");
  check_holds_count<LengthsOut>("the output of lengths", count.bound());
  fold_runs<std::int64_t>({"run_length_encode", count.bound(), bytes_of_pass<Keys>(count.bound())}, keys,
                          no_input_t{}, {"no values"}, count, keys_out, lengths_out, cuda::std::plus<>{},
                          runs, returned, context);
}

}  // namespace detail

/// For each run of equal keys, writes its first key and the fold of its values, in order. Leaves the number
/// of runs in `*groups`, without waiting. Each output may be its input.
template <class Keys, class Values, class KeysOut, class ValuesOut, class Op, class Groups>
void reduce_by_key(Keys keys, Values values, count_t count, KeysOut keys_out, ValuesOut values_out, Op op,
                   Groups groups, context_t& context) {
  using detail::read_from, detail::unwrap;
  detail::reduce_by_key_to(read_from(keys), read_from(values), count, unwrap(keys_out), unwrap(values_out),
                           op, unwrap(groups), nullptr, context);
}

/// Waits, and returns the number of runs.
template <class Keys, class Values, class KeysOut, class ValuesOut, class Op>
std::int64_t reduce_by_key(Keys keys, Values values, count_t count, KeysOut keys_out, ValuesOut values_out,
                           Op op, context_t& context) {
  using detail::read_from, detail::unwrap;
  std::int64_t groups = 0;
  detail::reduce_by_key_to(read_from(keys), read_from(values), count, unwrap(keys_out), unwrap(values_out),
                           op, &groups, &groups, context);
  return groups;
}

/// For each run of equal items, writes its first item and its length, in order. Leaves the number of runs in
/// `*runs`, without waiting. `keys_out` may be the input.
template <class In, class KeysOut, class LengthsOut, class Runs>
void run_length_encode(In in, count_t count, KeysOut keys_out, LengthsOut lengths_out, Runs runs,
                       context_t& context) {
  using detail::unwrap;
  detail::encode_runs_to(detail::read_from(in), count, unwrap(keys_out), unwrap(lengths_out), unwrap(runs),
                         nullptr, context);
}

/// Waits, and returns the number of runs.
template <class In, class KeysOut, class LengthsOut>
std::int64_t run_length_encode(In in, count_t count, KeysOut keys_out, LengthsOut lengths_out,
                               context_t& context) {
  std::int64_t runs = 0;
  detail::encode_runs_to(detail::read_from(in), count, detail::unwrap(keys_out), detail::unwrap(lengths_out),
                         &runs, &runs, context);
  return runs;
}

/// The outputs are as large as the inputs, and `groups` has one item.
template <buffer Keys, buffer Values, buffer KeysOut, buffer ValuesOut, class Op, buffer Groups>
void reduce_by_key(const Keys& keys, const Values& values, KeysOut&& keys_out, ValuesOut&& values_out, Op op,
                   Groups&& groups, context_t& context) {
  const detail::call_name_t named("reduce_by_key");
  gantry::reduce_by_key(
      keys.data(), values.data(),
      detail::common_size(
          context, {{"keys", keys}, {"values", values}, {"keys_out", keys_out}, {"values_out", values_out}}),
      keys_out.data(), values_out.data(), op, detail::only_item("groups", groups, context), context);
}

template <buffer Keys, buffer Values, buffer KeysOut, buffer ValuesOut, class Op>
std::int64_t reduce_by_key(const Keys& keys, const Values& values, KeysOut&& keys_out, ValuesOut&& values_out,
                           Op op, context_t& context) {
  const detail::call_name_t named("reduce_by_key");
  return gantry::reduce_by_key(
      keys.data(), values.data(),
      detail::common_size(
          context, {{"keys", keys}, {"values", values}, {"keys_out", keys_out}, {"values_out", values_out}}),
      keys_out.data(), values_out.data(), op, context);
}

template <buffer In, buffer KeysOut, buffer LengthsOut, buffer Runs>
void run_length_encode(const In& in, KeysOut&& keys_out, LengthsOut&& lengths_out, Runs&& runs,
                       context_t& context) {
  const detail::call_name_t named("run_length_encode");
  gantry::run_length_encode(
      in.data(),
      detail::common_size(context, {{"in", in}, {"keys_out", keys_out}, {"lengths_out", lengths_out}}),
      keys_out.data(), lengths_out.data(), detail::only_item("runs", runs, context), context);
}

template <buffer In, buffer KeysOut, buffer LengthsOut>
std::int64_t run_length_encode(const In& in, KeysOut&& keys_out, LengthsOut&& lengths_out,
                               context_t& context) {
  const detail::call_name_t named("run_length_encode");
  return gantry::run_length_encode(
      in.data(),
      detail::common_size(context, {{"in", in}, {"keys_out", keys_out}, {"lengths_out", lengths_out}}),
      keys_out.data(), lengths_out.data(), context);
}

}  // namespace gantry
