#pragma once

// What Gantry knows about the standard functors.

#include <cuda/functional>
#include <cuda/std/array>
#include <cuda/std/functional>
#include <cuda/std/tuple>
#include <cuda/std/utility>

#include <functional>
#include <type_traits>

#include <gantry/kernels/detail/core/compiler.cuh>
#include <gantry/kernels/detail/core/numbers.cuh>
#include <gantry/kernels/detail/core/types.cuh>
#include <gantry/kernels/traits.cuh>

namespace gantry::detail {

template <class Op>
struct functor_traits_t {
  using portable_t = Op;
  static constexpr bool is_standard = false;
  static constexpr bool commutes = false;
  static constexpr bool may_order = true;  ///< False for what is known to be no strict weak order.
};

/// `plus<T>` over a class `T` runs that class's own operator, of which nothing is known.
template <class Portable, class T, bool commutative>
struct standard_functor_t {
  using portable_t = Portable;
  static constexpr bool is_standard = std::is_void_v<T> || number<T>;
  static constexpr bool commutes = is_standard && commutative;
  static constexpr bool may_order = one_of<Portable, cuda::std::less<T>, cuda::std::greater<T>>;
};

// `spell_out` is for `check_device_operator`.
// clang-format off
#define GANTRY_STANDARD_FUNCTOR(name, commutative, expression)                                                \
  template <class T>                                                                                          \
  struct functor_traits_t<cuda::std::name<T>> : standard_functor_t<cuda::std::name<T>, T, commutative> {      \
    template <class A, class B>                                                                               \
    GANTRY_EMITTED __device__ static auto spell_out(A& a, [[maybe_unused]] B& b)                              \
        -> decltype(void(expression)) {                                                                       \
      static_cast<void>(expression);                                                                          \
    }                                                                                                         \
  };                                                                                                          \
  template <class T>                                                                                          \
  struct functor_traits_t<std::name<T>> : functor_traits_t<cuda::std::name<T>> {}

GANTRY_STANDARD_FUNCTOR(plus, true, a + b);
GANTRY_STANDARD_FUNCTOR(multiplies, true, a * b);
GANTRY_STANDARD_FUNCTOR(bit_and, true, a & b);
GANTRY_STANDARD_FUNCTOR(bit_or, true, a | b);
GANTRY_STANDARD_FUNCTOR(bit_xor, true, a ^ b);
GANTRY_STANDARD_FUNCTOR(logical_and, true, a && b);
GANTRY_STANDARD_FUNCTOR(logical_or, true, a || b);
GANTRY_STANDARD_FUNCTOR(minus, false, a - b);
GANTRY_STANDARD_FUNCTOR(divides, false, a / b);
GANTRY_STANDARD_FUNCTOR(modulus, false, a % b);
GANTRY_STANDARD_FUNCTOR(negate, false, -a);
GANTRY_STANDARD_FUNCTOR(bit_not, false, ~a);
GANTRY_STANDARD_FUNCTOR(logical_not, false, !a);
GANTRY_STANDARD_FUNCTOR(equal_to, false, a == b);
GANTRY_STANDARD_FUNCTOR(not_equal_to, false, a != b);
GANTRY_STANDARD_FUNCTOR(less, false, a < b);
GANTRY_STANDARD_FUNCTOR(less_equal, false, a <= b);
GANTRY_STANDARD_FUNCTOR(greater, false, a > b);
GANTRY_STANDARD_FUNCTOR(greater_equal, false, a >= b);
// clang-format on
#undef GANTRY_STANDARD_FUNCTOR

template <class Portable, class T>
struct extreme_functor_t : functor_traits_t<cuda::std::less<T>> {
  using portable_t = Portable;
  static constexpr bool commutes = std::is_void_v<T> || number<T>;
  static constexpr bool may_order = false;
};

template <class T>
struct functor_traits_t<cuda::maximum<T>> : extreme_functor_t<cuda::maximum<T>, T> {};
template <class T>
struct functor_traits_t<cuda::minimum<T>> : extreme_functor_t<cuda::minimum<T>, T> {};
template <>
struct functor_traits_t<cuda::std::identity> : standard_functor_t<cuda::std::identity, void, false> {};
template <>
struct functor_traits_t<std::identity> : functor_traits_t<cuda::std::identity> {};
template <>
struct functor_traits_t<std::ranges::less> : functor_traits_t<cuda::std::less<>> {};
template <>
struct functor_traits_t<std::ranges::greater> : functor_traits_t<cuda::std::greater<>> {};

/// The members of one of libcu++'s aggregates, whose comparisons hide theirs as its functors do.
template <class T>
inline constexpr cuda::std::tuple<>* members_of = nullptr;
template <class... Members>
inline constexpr cuda::std::tuple<Members...>* members_of<cuda::std::tuple<Members...>> = nullptr;
template <class First, class Second>
inline constexpr cuda::std::tuple<First, Second>* members_of<cuda::std::pair<First, Second>> = nullptr;
template <class T, std::size_t size>
inline constexpr cuda::std::tuple<T>* members_of<cuda::std::array<T, size>> = nullptr;

/// libcu++'s functors hide from nvcc that a class's operator is for the host alone, as `std::complex`'s are,
/// and the kernel would silently skip it. So the operator is also compiled in plain device code, where that
/// is an error.
template <class Op, class A, class B = A>
__host__ __device__ constexpr void check_device_operator() {
#ifdef __CUDA_ARCH__
  if constexpr (!(number<A> && number<B>) && requires(A a, B b) { functor_traits_t<Op>::spell_out(a, b); }) {
    static_cast<void>(&functor_traits_t<Op>::template spell_out<A, B>);
    using inner_t = std::conditional_t<one_of<Op, cuda::std::equal_to<>, cuda::std::not_equal_to<>>,
                                       cuda::std::equal_to<>, cuda::std::less<>>;
    []<class... Members>(cuda::std::tuple<Members...>* /*members*/) {
      (check_device_operator<inner_t, Members>(), ...);
    }(members_of<A>);
  }
#endif
}

/// Whether an `Op` is of a kind that can be handed to a kernel.
template <class Op>
constexpr bool check_functor() {
  static_assert(std::is_class_v<Op>,
                "gantry: pass a lambda or a functor: a kernel cannot call a function by its host address");
  static_assert(!is_host_lambda<Op>,
                "gantry: a GPU cannot call this lambda: start it with GANTRY_LAMBDA, inside a function");
  return std::is_class_v<Op> && !is_host_lambda<Op>;
}

/// `op`, or its twin from libcu++ where it is a `std::` functor, which a kernel cannot call.
template <class Op>
auto portable(const Op& op) {
  check_functor<Op>();
  using portable_t = typename functor_traits_t<Op>::portable_t;
  if constexpr (std::is_same_v<portable_t, Op>) {
    return op;
  } else {
    return portable_t{};
  }
}

/// `portable`, for a reduce or a scan. `plus<__half>` and its kin would round each step to a half.
template <class Op>
auto fold_operator(const Op& op) {
  return portable(op);
}
template <template <class> class Functor, half_number Half>
  requires functor_traits_t<Functor<Half>>::is_standard
auto fold_operator(const Functor<Half>& /*op*/) {
  return portable(Functor<void>{});
}

/// Whether `Op` gives the same bits for signed integers as for unsigned ones.
template <class Op>
concept ignores_sign = one_of<Op, cuda::std::plus<>, cuda::std::multiplies<>, cuda::std::bit_and<>,
                              cuda::std::bit_or<>, cuda::std::bit_xor<>>;

template <class Op, class T>
inline constexpr bool commutes_over = commutes<Op> || (functor_traits_t<Op>::commutes && number<T>);

/// Whether none of the user's code runs in `Op`.
template <class Op, class... Arguments>
inline constexpr bool is_built_in = functor_traits_t<Op>::is_standard && (number<Arguments> && ...);

/// The host path is compiled only where these hold. Called from the host, a `__device__` function would end
/// the process without a word.
template <class F, class... Arguments>
inline constexpr bool host_can_call =
    runs_on_host<F> || is_host_device_lambda<F> || is_built_in<F, Arguments...>;
template <class From, class To>
inline constexpr bool host_can_convert = std::is_same_v<From, To> || std::is_void_v<To> || runs_on_host<To> ||
                                         ((number<From> || runs_on_host<From>) && number<To>);
template <class It>
inline constexpr bool host_can_use = std::is_pointer_v<It> || runs_on_host<It>;
template <class Out, class T>
inline constexpr bool host_can_write = host_can_use<Out> && host_can_convert<T, written_by_t<Out>>;

}  // namespace gantry::detail
