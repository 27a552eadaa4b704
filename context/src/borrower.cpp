#include "borrower.hpp"

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/host_context.hpp>
#include <gantry/context/misuse.hpp>
#include <gantry/context/standard_context.hpp>
#include <gantry/context/wait.hpp>

namespace gantry::detail {
namespace {

constexpr const char* lone_capture =
    "this sibling borrows its parent's alloc and free, so neither can be in a graph capture alone; fork "
    "inside "
    "the capture, or override make_sibling";

std::unique_ptr<context_t> make_queue(const context_t& lender, cudaStream_t stream) {
  if (lender.is_host()) return std::make_unique<host_context_t>();
  return std::make_unique<standard_context_t>(context_options_t{.device = lender.device(), .stream = stream});
}

}  // namespace

borrower_t::borrower_t(context_t& lender, loans_t& loans, cudaStream_t stream)
    : borrower_t(lender, loans, make_queue(lender, stream)) {}

borrower_t::borrower_t(context_t& lender, loans_t& loans, std::unique_ptr<context_t> queue)
    : forwarding_context_t(*queue), queue_(std::move(queue)), lender_(lender), loans_(loans) {}

template <class Call>
void borrower_t::on_detour(passage_t& passage, Call call) {
  cudaStream_t const to = stream();
  if (to == own_stream_) passage.attachment = &attachment_;
  std::optional<detour_t> detour(std::in_place, lender_.stream(), to, &passage);
  // A lender with a `stream` of its own would queue there, out of order with the blocks of this stream.
  if (lender_.stream() != to) detour.reset();
  call();
}

void borrower_t::require_same_capture() {
  if (is_capturing(*this) == is_capturing(lender_)) return;
  throw std::logic_error(std::string("gantry: ") + lone_capture);
}

void* borrower_t::alloc(std::size_t bytes, memory_space_t space) {
  void* const block = borrow(bytes, space);
  detour_t::note_alloc(stream(), block, bytes);  // To a fork of a wrapper, this is one more built-in context.
  return block;
}

void* borrower_t::borrow(std::size_t bytes, memory_space_t space) {
  const std::scoped_lock lock(loans_.mutex);
  passage_t passage;
  void* block = nullptr;
  on_detour(passage, [&] { block = lender_.alloc(bytes, space); });
  if (block == nullptr) return nullptr;
  try {
    if (passage.allocations == 1 && passage.block == block && passage.bytes == bytes) {
      loans_.passed.insert(block);
      return block;
    }
    loans_.passed.erase(block);
    require_same_capture();
    // The lender may give the rest of what it got for this stream to its own.
    if (passage.allocations > 0) wait_for(lender_, *this);
    wait_for(*this, lender_);
  } catch (...) {
    passage = {.block = block};
    on_detour(passage, [&] { lender_.free(block, space); });
    throw;
  }
  return block;
}

void borrower_t::free(void* block, memory_space_t space) {
  if (block == nullptr) return;
  detour_t::note_free(stream(), block);
  std::unique_lock lock(loans_.mutex);
  passage_t passage{.block = block};
  const bool passed = loans_.passed.erase(block) > 0;
  if (passed) on_detour(passage, [&] { lender_.free(block, space); });
  if (passage.freed) return;
  try {
    require_same_capture();
    wait_for(lender_, *this);
  } catch (const std::logic_error&) {
    lock.unlock();
    report_misuse(lone_capture);
    return;
  } catch (const cuda_error_t&) {  // NOLINT(bugprone-empty-catch)
    // The device or the capture has failed, so no work will touch the block.
  }
  if (!passed) lender_.free(block, space);
}

void borrower_t::on_begin(const call_t& call) {
  const std::scoped_lock lock(loans_.mutex);
  passage_t passage;
  on_detour(passage, [&] { lender_.on_begin(call); });
}

void borrower_t::on_end(const call_t& call) noexcept {
  const std::scoped_lock lock(loans_.mutex);
  passage_t passage;
  on_detour(passage, [&] { lender_.on_end(call); });
}

}  // namespace gantry::detail
