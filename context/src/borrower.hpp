#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>

#include <gantry/context/detail/detour.hpp>
#include <gantry/context/forwarding_context.hpp>

namespace gantry::detail {

/// What all the borrowers from one lender share.
struct loans_t {
  std::recursive_mutex mutex;  ///< Held over each call of the lender, as borrowers may be on several threads.
  std::unordered_set<const void*>
      passed;  ///< The live blocks that a built-in context gave for a borrower's stream.
};

/// A context on a stream of its own, whose `alloc`, `free` and hooks are the lender's.
///
/// Those are called on a detour. Where they only pass a block on to a built-in context, that one serves this
/// stream directly, and no stream waits. Any other block is ordered on the lender's stream, so this stream
/// waits for that one before it uses the block, and that one for this before it takes the block back.
class borrower_t final : public forwarding_context_t {
 public:
  borrower_t(context_t& lender, loans_t& loans, cudaStream_t stream);

  void* alloc(std::size_t bytes, memory_space_t space) override;
  void free(void* block, memory_space_t space) override;
  void on_begin(const call_t& call) override;
  void on_end(const call_t& call) noexcept override;

 private:
  using passage_t = detour_t::passage_t;

  borrower_t(context_t& lender, loans_t& loans, std::unique_ptr<context_t> queue);

  template <class Call>
  void on_detour(passage_t& passage, Call call);
  void* borrow(std::size_t bytes, memory_space_t space);
  void require_same_capture();

  std::unique_ptr<context_t> queue_;
  context_t& lender_;
  loans_t& loans_;
  std::shared_ptr<void> attachment_;
  cudaStream_t own_stream_ = queue_->stream();
};

}  // namespace gantry::detail
