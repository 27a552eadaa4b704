#include <algorithm>
#include <array>
#include <mutex>
#include <sstream>
#include <unordered_map>

#include <gantry/alloc/adaptors.hpp>
#include <gantry/context/detail/block_registry.hpp>
#include <gantry/context/error.hpp>
#include <gantry/context/misuse.hpp>

#include "spaces.hpp"
#include "streams.hpp"

namespace gantry {
namespace {

using entry_t = detail::block_registry_t::entry_t;

constexpr std::size_t guard_bytes = block_alignment;
constexpr std::byte guard_byte{0xfd};

std::byte* start_of(void* block) { return static_cast<std::byte*>(block) - guard_bytes; }
std::byte* end_of(const entry_t& entry) { return static_cast<std::byte*>(entry.block) + entry.bytes; }

std::string describe(const entry_t& entry) {
  std::ostringstream text;
  text << "allocation " << entry.serial << " (" << entry.bytes << " bytes of "
       << memory_space_name(entry.space) << " memory at " << entry.block << ')';
  return text.str();
}

class debug_adaptor_t final : public adaptor_t {
 public:
  debug_adaptor_t(std::shared_ptr<allocator_t> upstream, std::shared_ptr<backend_t> backend)
      : adaptor_t(std::move(upstream)), backend_(std::move(backend)) {}

  ~debug_adaptor_t() override {
    for (const entry_t& entry : blocks_.entries())
      report_misuse("leak: " + describe(entry) + " was never freed");
  }

  void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    if (bytes == 0) return nullptr;
    stream = detail::canonical(stream);
    // A fill in a capture would not run until the graph does.
    const bool guarded = !backend_->is_capturing(stream);
    if (bytes > detail::max_block_bytes) throw out_of_memory_t(space, {.requested = bytes});
    auto* const start = static_cast<std::byte*>(adaptor_t::alloc(bytes + 2 * guard_bytes, space, stream));
    std::byte* const block = start + guard_bytes;
    try {
      if (guarded) backend_->fill(start, guard_bytes, guard_byte, stream);
      if (guarded) backend_->fill(block + bytes, guard_bytes, guard_byte, stream);
    } catch (const cuda_error_t&) {
      adaptor_t::free(start, space, stream);
      throw;
    }
    blocks_.add(block, bytes, space);
    const std::scoped_lock lock(mutex_);
    checks_[block] = {.guards = guarded, .poison = guarded};
    return block;
  }

  void free(void* block, memory_space_t space, cudaStream_t stream) noexcept override {
    const auto entry = block == nullptr ? std::nullopt : blocks_.remove(block, space);
    if (!entry) return;
    stream = detail::canonical(stream);
    if (const checks_t checks = take_checks(block);
        checks.guards && detail::is_surely_eager(*backend_, stream)) {
      detail::attempt([&] { inspect(*entry, checks.poison, stream); });  // The next wait reports a failure.
    }
    adaptor_t::free(start_of(block), space, stream);
  }

  bool record_use(void* block, memory_space_t space, cudaStream_t stream) override {
    if (block == nullptr) return true;
    if (!blocks_.contains(block, space)) detail::refuse_use(block, space);
    const bool recorded = adaptor_t::record_use(start_of(block), space, stream);
    const std::scoped_lock lock(mutex_);
    if (recorded) checks_[block].poison = false;  // The other stream may still be reading when it is freed.
    return recorded;
  }

 private:
  struct checks_t {
    bool guards;
    bool poison;
  };

  checks_t take_checks(void* block) {
    const std::scoped_lock lock(mutex_);
    return checks_.extract(block).mapped();
  }

  void inspect(const entry_t& entry, bool poison, cudaStream_t stream) {
    const auto check_guard = [&](const std::byte* guard, const char* fault, const char* side) {
      std::array<std::byte, guard_bytes> found{};
      backend_->read(found, guard, stream);
      const auto damaged = guard_bytes - std::ranges::count(found, guard_byte);
      if (damaged == 0) return;
      report_misuse(fault + std::to_string(damaged) + " of the guard bytes " + side + describe(entry) +
                    " changed");
    };
    check_guard(start_of(entry.block), "underrun: ", "before ");
    check_guard(end_of(entry), "overrun: ", "after ");
    if (poison) backend_->fill(entry.block, entry.bytes, poison_byte, stream);
  }

  std::shared_ptr<backend_t> backend_;
  detail::block_registry_t blocks_;
  std::mutex mutex_;
  std::unordered_map<void*, checks_t> checks_;
};

}  // namespace

std::shared_ptr<allocator_t> with_debug(std::shared_ptr<allocator_t> upstream) {
  const int device = upstream ? upstream->device().value_or(current_device) : current_device;
  return with_debug(std::move(upstream), device);
}

std::shared_ptr<allocator_t> with_debug(std::shared_ptr<allocator_t> upstream, backend_ref_t device) {
  return std::make_shared<debug_adaptor_t>(std::move(upstream), std::move(device));
}

}  // namespace gantry
