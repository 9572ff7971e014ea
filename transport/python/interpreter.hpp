#pragma once

#include <cstdint>
#include <filesystem>
#include <future>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "transport/process/child_process.hpp"

namespace troupe::transport {

/// A child that runs `worker/troupe_worker.py` on one model. What it prints goes to our standard
/// error. Once it has died, or broken the protocol, calls throw `std::runtime_error`.
class interpreter {
public:
  enum class message_kind : std::uint8_t { predict, ping, answer, error, load };

  struct reply {
    /// The payload is then a text for the user.
    bool is_error = false;
    std::string payload;
  };

  /// Returns at once, while the child imports MLflow. Its first message must be `load`, with the
  /// model's folder. Without `threads` it takes those of `OMP_NUM_THREADS`.
  explicit interpreter(const std::filesystem::path& python,
                       std::optional<std::uint32_t> threads = std::nullopt);

  void send(message_kind kind, std::string_view payload);
  reply receive();

private:
  void read_exactly(std::span<char> bytes);
  [[noreturn]] void report_death();

  file_descriptor link_{-1};
  std::promise<process_end> ending_;
  std::shared_future<process_end> ended_ = ending_.get_future();
  std::optional<child_process> child_;
};

} // namespace troupe::transport
