#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string_view>

#include "transport/isolation/held_folder.hpp"
#include "transport/outside/engine_plan.hpp"
#include "transport/process/child_process.hpp"
#include "transport/process/output_tail.hpp"

namespace troupe::transport::outside {

/// An outside engine as our child, on a free port of loopback. What it prints goes to our standard
/// error.
class local_server {
public:
  /// Throws `engine::model_error`, which says how to get the program if that is missing.
  explicit local_server(const engine::replica_spec& spec);
  local_server(const local_server&) = delete;
  local_server& operator=(const local_server&) = delete;
  ~local_server();

  [[nodiscard]] const engine_plan& plan() const { return plan_; }

  /// Waits up to `pause` for it to end, and if it does, throws with its last words.
  void require_running(std::chrono::milliseconds pause);

  /// From now on its end is this process's too, and alike: so the node blames the requests for a
  /// crash, and not for a kill.
  void share_fate();

  /// Ends this process, and so the server. `why` is words to follow its name.
  [[noreturn]] void abandon(std::string_view why) const;

private:
  void ended(process_end end);

  std::optional<held_folder> repository_;
  engine_plan plan_;
  output_tail output_{2048};
  std::mutex mutex_;
  std::condition_variable has_ended_;
  std::optional<process_end> end_;
  bool shares_fate_ = false;
  std::optional<child_process> process_;
};

} // namespace troupe::transport::outside
