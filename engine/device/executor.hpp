#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/device/step_batch.hpp"
#include "engine/ports/block_mover.hpp"
#include "engine/types/replica.hpp"

namespace troupe::engine {

/// Is asked between the parts of a step, with the share of it that is done. True gives it up.
using interruption = std::function<bool(double done)>;

/// A model loaded on one device, with its KV pool. It computes; it decides nothing. One thread at a
/// time may call it.
///
/// Beyond the `kv_blocks` of its facts it has one spare block, of that number, for health probes.
class executor {
public:
  executor() = default;
  executor(const executor&) = delete;
  executor& operator=(const executor&) = delete;
  virtual ~executor() = default;

  [[nodiscard]] virtual const replica_facts& facts() const = 0;

  /// The most tokens that one step may hold: enough to keep the device busy, and no more, since
  /// running streams pause for the length of a step.
  [[nodiscard]] virtual std::uint32_t step_tokens() const = 0;

  /// A block holds all that `run` needs of its positions, so a copy serves as well.
  [[nodiscard]] virtual pool_memory pool() = 0;

  /// Writes the keys and values of every token to its block. Returns one token for each readout.
  virtual std::vector<scored_token> run(const step_batch& batch) = 0;

  /// The same, but absent if it was given up. It has then written to no position but those of its
  /// own tokens, so any of them can be run again.
  virtual std::optional<std::vector<scored_token>> try_run(const step_batch& batch,
                                                           const interruption& /*should_stop*/) {
    return run(batch);
  }

  /// Blocks beyond the pool, for a benchmark. It is never run beside a probe.
  [[nodiscard]] virtual std::vector<block_id> scratch_blocks() const {
    return {block_id{facts().kv_blocks}};
  }

  /// Gives a scratch block memory of its own, so that it takes as long to read as one in use.
  virtual void populate(block_id /*block*/) {}

  /// Gives back the memory of blocks whose contents are no longer wanted. They stay usable.
  virtual void discard(std::span<const block_id> blocks) = 0;
};

} // namespace troupe::engine
