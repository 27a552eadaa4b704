#pragma once

namespace gantry::detail {

/// The values of a tuning struct that launches use. They are constants, except in a program whose every file
/// defines GANTRY_SWEEP: that one may assign to them between calls, as bench/sweep does.
#ifdef GANTRY_SWEEP
template <class Tuning>
inline Tuning tuned{};
#else
template <class Tuning>
inline constexpr Tuning tuned{};
#endif

}  // namespace gantry::detail
