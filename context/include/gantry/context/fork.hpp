#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include <gantry/context/abstract_context.hpp>

namespace gantry {

namespace detail {
class sibling_t;
}  // namespace detail

/// Siblings of a context: each has a stream and a workspace of its own, and the parent's properties,
/// priority, partition and memory. Their work starts after what the parent has queued so far. The parent
/// keeps their streams and workspaces for its next fork, and must outlive this one.
class fork_t {
 public:
  /// Makes `count` siblings, but at most `most`: by default, the kernels that the device runs at once.
  fork_t(context_t& parent, int count, std::optional<int> most = std::nullopt);
  fork_t(const fork_t&) = delete;
  fork_t& operator=(const fork_t&) = delete;
  /// Joins.
  ~fork_t();

  std::size_t size() const noexcept { return siblings_.size(); }
  /// The sibling for a task. Tasks beyond `size()` wrap around.
  context_t& operator[](std::size_t task) const noexcept;

  /// Makes the parent's stream wait for every sibling; the caller does not wait. From then on a sibling is
  /// another name for the parent, so the parent may use its buffers, and they are freed in the parent's
  /// order.
  void join();

 private:
  std::weak_ptr<const void> parent_lifetime_;
  std::shared_ptr<void> open_in_capture_;
  std::vector<std::unique_ptr<detail::sibling_t>> siblings_;
};

}  // namespace gantry
