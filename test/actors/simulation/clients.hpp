#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "engine/types/completion_events.hpp"
#include "test/actors/simulation/front_door.hpp"
#include "test/actors/simulation/timeline.hpp"

namespace troupe::test::simulation {

inline constexpr const char* endpoint_name = "chat";
inline constexpr const char* model_name = "toy";

/// A prompt that holds one of these crashes its worker, hangs it, or is lost in it.
enum class poison : engine::token_id { crash = 250, hang = 251, stall = 252 };

struct request_plan {
  /// Empty: one that is shorter than a block.
  std::vector<engine::token_id> prompt;
  std::uint32_t max_tokens = 1;
  std::uint32_t choices = 1;
  bool has_stop_strings = false;
  std::optional<poison> holds;
  /// Present: the client leaves after this long.
  std::optional<duration> patience;
};

/// Sends requests, and holds each reply against what an undisturbed worker would have given.
class clients {
public:
  struct request {
    request_plan plan;
    front_door* door = nullptr;
    /// For each choice, its deltas added up.
    std::vector<engine::choice_delta> expected;
    std::vector<engine::choice_delta> received;
    engine::token_usage expected_usage;
    /// The one that gave its first output.
    std::string replica;
    bool has_ended = false;
    bool has_succeeded = false;
    bool has_left = false;
  };

  explicit clients(timeline& time) : time_(time) {}

  /// Returns its number, which is also its sampling seed.
  std::uint64_t send(front_door& door, const request_plan& plan);
  /// Its client leaves, unless it has ended.
  void hang_up(std::uint64_t number);

  [[nodiscard]] const request& at(std::uint64_t number) const { return requests_.at(number); }
  /// The first request that has not ended.
  [[nodiscard]] std::optional<std::uint64_t> unanswered() const;

private:
  class connection;
  class encoder;

  void end(std::uint64_t number, const std::string& how);
  void complain(std::uint64_t number, const std::string& words);

  timeline& time_;
  std::deque<request> requests_;
};

} // namespace troupe::test::simulation
