#include "transport/python/run_to_end.hpp"

#include <future>
#include <utility>

#include "transport/process/output_tail.hpp"

namespace troupe::transport {

finished_run run_to_end(const child_command& command, const std::stop_token& stop) {
  output_tail output(8192);
  std::promise<process_end> ending;
  std::future<process_end> ended = ending.get_future();
  const child_process child(
      command, file_descriptor(-1), [&](std::string_view text) { output.append(text); },
      [&](process_end end) { ending.set_value(std::move(end)); });
  const std::stop_callback on_stop(stop, [&] { child.kill(); });
  const process_end end = ended.get();
  return {end.how == "exited with code 0", end.how, output.text()};
}

} // namespace troupe::transport
