#include "tools/sim/policies/kv_event_index.hpp"

#include <algorithm>
#include <utility>

namespace troupe::tools::sim {

void kv_event_index::watch(const engine::step_batch& batch) {
  for (const engine::segment& run : batch.segments) {
    write(run);
  }
}

void kv_event_index::write(const engine::segment& run) {
  std::size_t position = run.first_position;
  for (auto rest = run.tokens; !rest.empty();) {
    const std::size_t index = position / engine::block_tokens;
    const std::size_t offset = position % engine::block_tokens;
    const std::size_t count = std::min(rest.size(), engine::block_tokens - offset);
    block_contents& block = contents_of(run.blocks[index]);
    if (const auto overwritten = std::exchange(block.hash, std::nullopt)) {
      stored_.remove(*overwritten);
    }
    std::ranges::copy(rest.first(count), std::span(block.tokens).subspan(offset).begin());
    if (offset + count == engine::block_tokens) {
      const std::uint64_t before = index == 0 ? engine::hash_block({}, 0)
                                              : contents_of(run.blocks[index - 1]).hash.value_or(0);
      block.hash = engine::hash_block(std::as_bytes(std::span(block.tokens)), before);
      stored_.add(*block.hash);
    }
    position += count;
    rest = rest.subspan(count);
  }
}

kv_event_index::block_contents& kv_event_index::contents_of(engine::block_id id) {
  const auto index = static_cast<std::size_t>(id);
  if (index >= pool_.size()) {
    pool_.resize(index + 1);
  }
  return pool_[index];
}

} // namespace troupe::tools::sim
