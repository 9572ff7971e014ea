#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// Decides which pieces of one file to ask a peer for. The receiver pulls, and asks for another
/// only once it has written one. It keeps as many on their way as have come in the last quarter of
/// a second, from four to eight. So whatever else uses the link waits behind half a megabyte, or
/// behind a quarter of a second's worth, however slow the network or either disk.
class piece_window {
public:
  static constexpr std::uint32_t piece_bytes = 128U << 10U;
  static constexpr std::size_t fewest_pieces = 4;
  /// A link carries no more than that in a round trip.
  static constexpr std::size_t most_pieces = 8;
  static constexpr std::chrono::milliseconds longest_backlog{250};
  static constexpr std::chrono::milliseconds pause_after_loss{200};
  static constexpr std::chrono::seconds patience{15};

  /// It has the file up to `offset`. Without `size`, the first piece tells.
  piece_window(std::optional<std::uint64_t> size, std::uint64_t offset, time_point now)
      : size_(size), received_(offset), asked_(offset), last_gain_(now) {}

  /// The offsets to ask for now.
  [[nodiscard]] std::vector<std::uint64_t> requests(time_point now);

  enum class verdict : std::uint8_t {
    next,
    /// It was asked for before a loss.
    stale,
    /// The peer's file is not the one expected.
    wrong,
  };

  [[nodiscard]] verdict accept(std::uint64_t offset, std::uint64_t length, std::uint64_t file_size,
                               time_point now);

  /// The link broke, and with it whatever was asked for.
  void lose(time_point now);

  [[nodiscard]] std::uint64_t received() const { return received_; }
  [[nodiscard]] bool is_done() const { return received_ == size_; }
  [[nodiscard]] bool has_stalled(time_point now) const { return now - last_gain_ >= patience; }

private:
  std::optional<std::uint64_t> size_;
  std::uint64_t received_;
  std::uint64_t asked_;
  time_point last_gain_;
  /// Of the latest pieces, up to `most_pieces`.
  std::deque<time_point> arrivals_;
  time_point quiet_until_ = time_point::min();
};

} // namespace troupe::cluster
