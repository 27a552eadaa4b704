#include <array>
#include <cerrno>
#include <fstream>
#include <locale>
#include <map>
#include <mutex>
#include <system_error>

#include <gantry/alloc/adaptors.hpp>
#include <gantry/context/detail/block_registry.hpp>
#include <gantry/context/misuse.hpp>

#include "streams.hpp"

namespace gantry {
namespace {

class trace_adaptor_t final : public adaptor_t {
 public:
  trace_adaptor_t(std::shared_ptr<allocator_t> upstream, const std::filesystem::path& file)
      : adaptor_t(std::move(upstream)), failure_("cannot write the trace " + file.string()), out_(file) {
    if (!out_) throw std::system_error(errno, std::generic_category(), "gantry: " + failure_);
    out_.imbue(std::locale::classic());
    out_ << "op,id,bytes,stream,space\n";
  }

  ~trace_adaptor_t() override { flush(); }

  void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    void* const block = adaptor_t::alloc(bytes, space, stream);
    if (block != nullptr) write("alloc", blocks_.add(block, bytes, space), stream);
    return block;
  }

  void free(void* block, memory_space_t space, cudaStream_t stream) noexcept override {
    const auto entry = block == nullptr ? std::nullopt : blocks_.remove(block, space);
    if (!entry) return;
    write("free", *entry, stream);
    adaptor_t::free(block, space, stream);
  }

  void trim() override {
    flush();
    adaptor_t::trim();
  }

 private:
  void write(const char* op, const detail::block_registry_t::entry_t& entry, cudaStream_t stream) {
    constexpr std::array space_names{"device", "host", "managed"};
    const std::scoped_lock lock(mutex_);
    const std::size_t number =
        streams_.try_emplace(detail::key_of(detail::canonical(stream)), streams_.size()).first->second;
    out_ << op << ',' << entry.serial << ',' << entry.bytes << ',' << number << ','
         << space_names[entry.space] << '\n';
  }

  void flush() noexcept {
    std::unique_lock lock(mutex_);
    if (out_.flush()) return;
    lock.unlock();
    report_misuse(failure_);
  }

  std::string failure_;
  std::mutex mutex_;
  std::ofstream out_;
  std::map<detail::stream_key_t, std::size_t> streams_;  // Numbered as they first appear.
  detail::block_registry_t blocks_;
};

}  // namespace

std::shared_ptr<allocator_t> with_trace(std::shared_ptr<allocator_t> upstream,
                                        const std::filesystem::path& file) {
  return std::make_shared<trace_adaptor_t>(std::move(upstream), file);
}

}  // namespace gantry
