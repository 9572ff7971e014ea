#include "engine/ranks/rank_orders.hpp"

#include <utility>

#include "engine/batching/block_pool.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine {

void send_head(rank_channel& channel, order_head head) {
  channel.send(std::as_bytes(std::span(&head, 1)));
}

order_head receive_head(rank_channel& channel) {
  order_head head;
  channel.receive(std::as_writable_bytes(std::span(&head, 1)));
  return head;
}

// The number of rows and of readouts, each readout's row, and then for each segment its first
// position, its length and its blocks.
void encode_step(const step_batch& batch, std::vector<block_id>& words) {
  const auto put = [&](std::size_t number) { words.push_back(static_cast<block_id>(number)); };
  std::size_t rows = 0;
  for (const segment& part : batch.segments) {
    rows += part.tokens.size();
  }
  words.clear();
  put(rows);
  put(batch.readouts.size());
  for (const readout& request : batch.readouts) {
    put(request.row);
  }
  for (const segment& part : batch.segments) {
    put(part.first_position);
    put(part.tokens.size());
    const auto used = part.blocks.first(blocks_for(part.first_position + part.tokens.size()));
    words.insert(words.end(), used.begin(), used.end());
  }
}

void decode_step(std::span<const block_id> words, std::vector<token_id>& zeros, step_batch& batch) {
  const auto take_some = [&](std::size_t count) {
    invariant(count <= words.size(), "an order to run is whole");
    return std::exchange(words, words.subspan(count)).first(count);
  };
  const auto take = [&] { return static_cast<std::uint32_t>(take_some(1).front()); };
  zeros.resize(take());
  batch.readouts.resize(take());
  for (readout& request : batch.readouts) {
    request.row = take();
  }
  batch.segments.clear();
  while (!words.empty()) {
    const std::uint32_t first_position = take();
    const std::uint32_t tokens = take();
    batch.segments.push_back({first_position, std::span(zeros).first(tokens),
                              take_some(blocks_for(first_position + tokens))});
  }
}

} // namespace troupe::engine
