#pragma once

#include <cstdint>
#include <optional>

namespace troupe::cluster {

/// With fewer tokens to compute, a prompt stays on its replica.
inline constexpr std::uint64_t least_split_tokens = 128;

enum class proximity : std::uint8_t { node, rack, elsewhere };

/// Where one replica stands towards one prompt.
struct prompt_standing {
  /// Of the prompt, once it is through its queue, and now.
  std::uint64_t cached_tokens = 0;
  std::uint64_t ready_tokens = 0;
  /// Of other prompts, which it computes first.
  std::uint64_t queued_tokens = 0;
  double seconds_per_token = 0;
  /// Otherwise that is a guess.
  bool is_timed = false;
  /// Its running sequences.
  std::uint64_t streams = 0;
};

struct transfer_way {
  proximity distance = proximity::node;
  double bytes_per_token = 0;
  /// Absent: a cautious guess by distance stands in.
  std::optional<double> bytes_per_second;
};

double seconds_to_move(std::uint64_t tokens, const transfer_way& way);

/// Prices, in seconds, the ways for a replica to get one prompt's blocks. For n uncached tokens at
/// t seconds each, with q tokens queued ahead:
///
///     alone     q t + n t (1 + max(streams, 1))
///     prefill   (q' + n') t' + transfer(n)          ' marks the sender's
///     prefix    transfer(m) + alone(n - m)          for m tokens that only the sender has cached
///
/// Computing a prompt on a replica delays each of its streams by as much, and an idle one is kept
/// free for the next.
class prompt_costs {
public:
  prompt_costs(std::uint64_t tokens, const prompt_standing& receiver)
      : tokens_(tokens), receiver_(receiver) {}

  [[nodiscard]] double alone() const { return compute(uncached()); }

  /// Until the first token, if it computes the prompt itself.
  [[nodiscard]] double own_wait() const { return own_time(receiver_.queued_tokens + uncached()); }

  /// Each is absent if it does not pay.
  [[nodiscard]] std::optional<double> by_prefill(const prompt_standing& sender,
                                                 const transfer_way& way) const;
  [[nodiscard]] std::optional<double> by_prefix(const prompt_standing& sender,
                                                const transfer_way& way) const;

  /// The fewest missing tokens for which the receiver should ask that sender to compute.
  [[nodiscard]] std::uint64_t least_to_ask(const prompt_standing& sender, bool is_planned) const;

private:
  [[nodiscard]] std::uint64_t uncached() const { return tokens_ - receiver_.cached_tokens; }
  [[nodiscard]] double compute(std::uint64_t tokens) const;
  /// What a transfer must stay below, to be quicker than computing its tokens here.
  [[nodiscard]] double own_time(std::uint64_t tokens) const;

  std::uint64_t tokens_;
  prompt_standing receiver_;
};

} // namespace troupe::cluster
