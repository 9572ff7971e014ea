#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/device/executor.hpp"
#include "engine/types/invariant.hpp"
#include "test/support/sequences.hpp"

namespace troupe::test {

/// A model in which each position's KV is a hash of its token and of what the blocks really hold
/// for all earlier positions. Any block that is stale, misplaced or lost changes the output.
class toy_executor : public engine::executor {
public:
  static constexpr std::uint32_t vocabulary_size = 256;

  toy_executor(std::uint32_t kv_blocks, std::uint32_t tokens_per_step)
      : facts_{.vocabulary_size = vocabulary_size,
               .max_context = kv_blocks * engine::block_tokens,
               .kv_blocks = kv_blocks,
               .kv_block_bytes = engine::block_tokens * sizeof(std::uint64_t)},
        step_tokens_(tokens_per_step),
        pool_(facts_.max_context + engine::block_tokens) {}

  [[nodiscard]] const engine::replica_facts& facts() const override { return facts_; }
  [[nodiscard]] std::uint32_t step_tokens() const override { return step_tokens_; }

  [[nodiscard]] engine::pool_memory pool() override {
    return {reinterpret_cast<std::byte*>(pool_.data()), facts_.kv_block_bytes, facts_.kv_blocks};
  }

  std::vector<engine::scored_token> run(const engine::step_batch& batch) override {
    std::vector<std::uint64_t> rows;
    std::vector<int> writers(facts_.kv_blocks + 1);
    std::vector<int> users(facts_.kv_blocks + 1);
    for (const auto& segment : batch.segments) {
      invariant(!segment.tokens.empty(), "a segment has tokens");
      for (std::size_t index = 0; index < segment.blocks.size(); ++index) {
        const auto block = static_cast<std::size_t>(segment.blocks[index]);
        ++users.at(block);
        writers[block] += index >= segment.first_position / engine::block_tokens ? 1 : 0;
        invariant(writers[block] == 0 || users[block] == 1, "a block being written has one user");
      }
      std::uint64_t sum = 0;
      std::size_t position = 0;
      for (; position < segment.first_position; ++position) {
        sum = sum * 3 + slot(segment, position);
      }
      for (const auto token : segment.tokens) {
        rows.push_back(hash(sum, token));
        slot(segment, position++) = rows.back();
        sum = sum * 3 + rows.back();
      }
    }
    invariant(!rows.empty() && rows.size() <= step_tokens_, "a step is within its size");
    std::vector<engine::scored_token> results;
    results.reserve(batch.readouts.size());
    for (const auto& readout : batch.readouts) {
      results.push_back(read(rows.at(readout.row), readout));
    }
    return results;
  }

  void discard(std::span<const engine::block_id> blocks) override {
    for (const auto block : blocks) {
      const auto first = static_cast<std::size_t>(block) * engine::block_tokens;
      std::fill_n(&pool_.at(first), engine::block_tokens, 0);
    }
  }

  /// What the request must give, worked out with no blocks and no scheduler.
  static outcome expected(const engine::sequence_request& request) {
    outcome result;
    auto tokens = joined(request.prompt, request.generated);
    const auto prompt_tokens = static_cast<std::uint32_t>(request.prompt.size());
    std::uint64_t sum = 0;
    for (std::size_t count = 1; !result.end; ++count) {
      const auto row = hash(sum, tokens[count - 1]);
      sum = sum * 3 + row;
      engine::readout readout{.sampling = &request.sampling,
                              .history = std::span(tokens).first(count),
                              .prompt_tokens = prompt_tokens};
      if (count < tokens.size()) {
        if (request.score_prompt && count < prompt_tokens) {
          readout.given = tokens[count];
          result.prompt_scores.push_back(read(row, readout));
        }
      } else if (count > prompt_tokens && std::ranges::count(request.end_tokens, tokens.back())) {
        result.end = engine::sequence_end{.reason = engine::finish_reason::end_token};
      } else if (count >= prompt_tokens + request.max_tokens) {
        result.end = engine::sequence_end{.reason = engine::finish_reason::length};
      } else {
        result.tokens.push_back(read(row, readout));
        tokens.push_back(result.tokens.back().token);
      }
    }
    return result;
  }

private:
  static std::uint64_t hash(std::uint64_t before, std::int64_t value) {
    const auto bits = (before + static_cast<std::uint64_t>(value) + 1) * 0x9E3779B97F4A7C15;
    return bits ^ (bits >> 29U);
  }

  static engine::scored_token read(std::uint64_t row, const engine::readout& readout) {
    auto bits = hash(hash(row, std::ssize(readout.history)), readout.history.back());
    if (!readout.given) {
      bits = hash(hash(bits, readout.sampling->choice), readout.prompt_tokens);
    }
    return {.token = readout.given.value_or(static_cast<engine::token_id>(bits % vocabulary_size)),
            .logprob = -static_cast<float>(bits >> 40U)};
  }

  std::uint64_t& slot(const engine::segment& segment, std::size_t position) {
    invariant(position / engine::block_tokens < segment.blocks.size(), "a position has a block");
    const auto block = static_cast<std::size_t>(segment.blocks[position / engine::block_tokens]);
    return pool_[block * engine::block_tokens + position % engine::block_tokens];
  }

  engine::replica_facts facts_;
  std::uint32_t step_tokens_;
  std::vector<std::uint64_t> pool_;
};

} // namespace troupe::test
