#include "captures.hpp"

#include <map>
#include <mutex>
#include <set>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/error.hpp>

namespace gantry::detail {

struct captures_t {  // NOLINT(misc-use-internal-linkage): see `immortal`.
  std::mutex mutex;
  std::map<cudaGraph_t, cudaGraph_t> roots;
  std::multiset<unsigned long long> open_forks;  // The ids of their captures.
};

namespace {

unsigned long long capture_id(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long id = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, &id), "cudaStreamGetCaptureInfo");
  return id;
}

}  // namespace

graph_piece_t::graph_piece_t(cudaGraph_t piece, cudaGraph_t root) : piece_(piece) {
  auto& captures = immortal<captures_t>();
  const std::scoped_lock lock(captures.mutex);
  captures.roots[piece] = root;
}

graph_piece_t::~graph_piece_t() {
  auto& captures = immortal<captures_t>();
  const std::scoped_lock lock(captures.mutex);
  captures.roots.erase(piece_);
}

cudaGraph_t root_of(cudaGraph_t graph) {
  auto& captures = immortal<captures_t>();
  const std::scoped_lock lock(captures.mutex);
  const auto found = captures.roots.find(graph);
  return found != captures.roots.end() ? found->second : graph;
}

std::shared_ptr<void> open_fork(cudaStream_t stream) {
  if (!is_capturing(stream)) return nullptr;
  const unsigned long long id = capture_id(stream);
  auto& captures = immortal<captures_t>();
  std::unique_lock lock(captures.mutex);
  const auto entry = captures.open_forks.insert(id);
  lock.unlock();
  return {nullptr, [&captures, entry](void* /*none*/) {
            const std::scoped_lock held(captures.mutex);
            captures.open_forks.erase(entry);
          }};
}

bool has_open_fork(cudaStream_t stream) {
  const unsigned long long id = capture_id(stream);
  auto& captures = immortal<captures_t>();
  const std::scoped_lock lock(captures.mutex);
  return captures.open_forks.contains(id);
}

}  // namespace gantry::detail
