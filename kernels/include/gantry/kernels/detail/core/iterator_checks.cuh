#pragma once

// Thrust and libcu++ turn nvcc's check of execution spaces off inside their iterators, so a kernel would
// silently skip a host functor there, or a host iterator that they wrap. This follows an access through an
// iterator's template arguments, and compiles each such call in plain device code, where it is an error.
// Adaptors are known by name, so none of their headers is needed. Only the calls that an adaptor is known to
// make are compiled, and with its argument types: any other might refuse a valid program.

#include <cuda/std/tuple>

#include <cstddef>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <utility>

#include <gantry/kernels/detail/core/operators.cuh>

namespace gantry::detail {

/// The name of a template from Thrust, libcu++ or the standard library. For any other it is empty.
struct template_name_t {
  std::string_view name;
  bool in_thrust = false;

  consteval bool is(const char* other) const { return name == other; }
};

template <template <class...> class Template>
consteval template_name_t template_name() {
  std::string_view text = __PRETTY_FUNCTION__;
  text.remove_prefix(text.find("= ") + 2);
  text = text.substr(0, text.find_first_of(";]"));
  // A user may put Thrust inside another namespace.
  const bool in_thrust = text.starts_with("thrust::") || text.find("::thrust::") != std::string_view::npos;
  if (!in_thrust && !text.starts_with("cuda::") && !text.starts_with("std::")) return {};
  return {text.substr(text.rfind(':') + 1), in_thrust};
}

template <std::size_t index, class... Types>
using nth_t = cuda::std::tuple_element_t<index, cuda::std::tuple<Types...>>;
template <std::size_t index, class Tuple>
using member_of_t = decltype(cuda::std::get<index>(std::declval<Tuple>()));
template <std::size_t index, class Tuple>
concept has_member = requires { typename member_of_t<index, Tuple>; };
template <class F, class... Arguments>
concept takes = requires(F& f) { f(std::declval<Arguments>()...); };

template <class F, class... Arguments>
GANTRY_EMITTED __device__ void spell_out_call(F& f, Arguments&&... arguments) {
  static_cast<void>(f(static_cast<Arguments&&>(arguments)...));
}

template <class F, class... Arguments>
__host__ __device__ constexpr void check_call();

template <class F, class Tuple, std::size_t... index>
__host__ __device__ constexpr void check_unzipped_call(std::index_sequence<index...> /*indices*/) {
  check_call<F, member_of_t<index, Tuple>...>();
}

template <class... Arguments, template <class...> class Wrapper, class... Inner>
__host__ __device__ constexpr void check_wrapped_call(std::type_identity<Wrapper<Inner...>> /*wrapper*/) {
  constexpr template_name_t wrapper = template_name<Wrapper>();
  if constexpr (wrapper.is("__return_type_wrapper")) {  // From `cuda::proclaim_return_type`.
    check_call<nth_t<1, Inner...>, Arguments...>();
  } else if constexpr (wrapper.is("zip_function")) {
    using tuple_t = nth_t<0, Arguments...>;
    check_unzipped_call<nth_t<0, Inner...>, tuple_t>(
        std::make_index_sequence<cuda::std::tuple_size_v<std::remove_cvref_t<tuple_t>>>{});
  }
}
template <class... Arguments>
__host__ __device__ constexpr void check_wrapped_call(auto /*other*/) {}

/// Checks the call of a functor, and those that it hides in turn.
template <class F, class... Arguments>
__host__ __device__ constexpr void check_call() {
  if constexpr (std::is_class_v<F> && takes<F, Arguments...>) {
    static_cast<void>(&spell_out_call<F, Arguments...>);
    if constexpr (sizeof...(Arguments) == 1 || sizeof...(Arguments) == 2)
      check_device_operator<F, std::remove_cvref_t<Arguments>...>();
    check_wrapped_call<Arguments...>(std::type_identity<F>{});
  }
}

struct subscript_t {
  template <class It>
  __device__ auto operator()(It& it) const -> decltype(void(it[0])) {
    static_cast<void>(it[0]);
  }
};
struct dereference_t {
  template <class It>
  __device__ auto operator()(It& it) const -> decltype(void(*it)) {
    static_cast<void>(*it);
  }
};

// An access is the write of an `Item`, or a read if that is void. `How` is one of the two above.

template <class It, class Item, class How>
__host__ __device__ constexpr void check_inside();

/// Checks an access to an iterator that an adaptor wraps.
template <class It, class Item, class How>
__host__ __device__ constexpr void check_access() {
  if constexpr (std::is_class_v<It>) {
    check_call<How, It&>();
    check_inside<It, Item, How>();
  }
}

/// Checks the write of what `F` makes of an item.
template <class F, class It, class Item>
__host__ __device__ constexpr void check_mapped_write() {
  if constexpr (takes<F, Item>) {
    check_call<F, Item>();
    check_access<It, decltype(std::declval<F&>()(std::declval<Item>())), dereference_t>();
  }
}

template <class Item, class How, template <class...> class List, class... Its, std::size_t... index>
__host__ __device__ constexpr void check_zipped(std::type_identity<List<Its...>> /*iterators*/,
                                                std::index_sequence<index...> /*indices*/) {
  if constexpr (std::is_void_v<Item>) {
    (check_access<Its, void, How>(), ...);
  } else if constexpr ((has_member<index, Item> && ...)) {
    (check_access<Its, member_of_t<index, Item>, How>(), ...);
  }
}

template <class Item, class How, template <class...> class Adaptor, class First, class... Rest>
__host__ __device__ constexpr void check_adaptor(
    [[maybe_unused]] std::type_identity<Adaptor<First, Rest...>> iterator) {
  constexpr template_name_t adaptor = template_name<Adaptor>();
  constexpr bool reads = std::is_void_v<Item>;
  // Thrust's adaptors use only `*`, and give their functors const references.
  using how_t = std::conditional_t<adaptor.in_thrust, dereference_t, How>;
  using item_t = std::conditional_t<adaptor.in_thrust,
                                    std::add_lvalue_reference_t<const std::remove_cvref_t<Item>>, Item>;

  if constexpr (adaptor.is("transform_iterator") && adaptor.in_thrust) {
    check_call<First, const item_of_t<nth_t<0, Rest...>>&>();
    check_access<nth_t<0, Rest...>, void, how_t>();
  } else if constexpr (adaptor.is("transform_iterator") || adaptor.is("zip_transform_iterator")) {
    check_call<First, std::iter_reference_t<Rest>...>();
    (check_access<Rest, void, how_t>(), ...);
  } else if constexpr (adaptor.is("transform_input_output_iterator") && reads) {
    check_call<First, std::iter_reference_t<const nth_t<1, Rest...>>>();
    check_access<nth_t<1, Rest...>, void, dereference_t>();
  } else if constexpr (adaptor.is("transform_input_output_iterator")) {
    check_mapped_write<nth_t<0, Rest...>, nth_t<1, Rest...>, item_t>();
  } else if constexpr (adaptor.is("transform_output_iterator") && !reads) {
    check_mapped_write<First, nth_t<0, Rest...>, item_t>();
  } else if constexpr (adaptor.is("tabulate_output_iterator") && !reads) {
    check_call<First, nth_t<sizeof...(Rest) - 1, Rest...>&, item_t>();
  } else if constexpr (adaptor.is("permutation_iterator") || adaptor.is("offset_iterator")) {
    check_access<First, Item, std::conditional_t<adaptor.in_thrust, dereference_t, subscript_t>>();
    check_access<nth_t<0, Rest...>, void, how_t>();
  } else if constexpr (adaptor.is("strided_iterator")) {
    check_access<First, Item, how_t>();
  } else if constexpr (adaptor.is("reverse_iterator") || adaptor.is("move_iterator")) {
    check_access<First, Item, dereference_t>();
  } else if constexpr (adaptor.is("zip_iterator") && adaptor.in_thrust) {
    check_zipped<Item, how_t>(std::type_identity<First>{},
                              std::make_index_sequence<cuda::std::tuple_size_v<First>>{});
  } else if constexpr (adaptor.is("zip_iterator")) {
    check_zipped<Item, how_t>(iterator, std::index_sequence_for<First, Rest...>{});
  }
}
template <class Item, class How>
__host__ __device__ constexpr void check_adaptor(auto /*other*/) {}

template <class It, class Item, class How>
__host__ __device__ constexpr void check_inside() {
  // The `+` of a class that is derived from an adaptor gives that adaptor away.
  if constexpr (requires(It it) { requires std::is_base_of_v<decltype(it + 1), It>; }) {
    check_adaptor<Item, How>(std::type_identity<decltype(std::declval<It&>() + 1)>{});
  } else {
    check_adaptor<Item, How>(std::type_identity<It>{});
  }
}

/// Refuses an iterator whose `it[i]`, or `it[i] = item` for an `Item`, hides the call of a host function. One
/// that has opted in to the host may be meant for the host alone.
template <class It, class Item = void>
__host__ __device__ constexpr void check_device_iterator() {
#ifdef __CUDA_ARCH__
  if constexpr (!host_can_use<It>) check_inside<It, Item, subscript_t>();
#endif
}

}  // namespace gantry::detail
