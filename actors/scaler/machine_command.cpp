#include "actors/scaler/machine_command.hpp"

#include <algorithm>
#include <chrono>
#include <future>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "transport/console/one_line.hpp"
#include "transport/process/find_program.hpp"
#include "transport/python/run_to_end.hpp"

namespace troupe::actors {

std::optional<std::string> run_machine_command(std::vector<std::string> words,
                                               const cluster::machine_order& order,
                                               const std::stop_token& stop) {
  constexpr std::chrono::minutes time_limit{15};
  constexpr std::size_t output_shown = 500;
  const std::optional<std::filesystem::path> program = transport::find_program(words.front());
  if (!program) {
    return transport::one_line(fmt::format("there is no program {}", words.front()));
  }
  words.emplace_back(order.node_to_remove.empty() ? "add" : "remove");
  if (!order.node_to_remove.empty()) {
    words.push_back(order.node_to_remove);
  }
  const cluster::machine_resources& missing = order.outlook.missing;
  const transport::child_command command{
      .program = *program,
      .arguments = std::move(words),
      .variables = {{"TROUPE_MISSING_CORES", fmt::format("{}", missing.cores)},
                    {"TROUPE_MISSING_MEMORY_BYTES", std::to_string(missing.memory_bytes)},
                    {"TROUPE_MISSING_GPUS", fmt::format("{}", missing.gpus)}}};
  std::stop_source ending;
  const std::stop_callback on_stop(stop, [&ending] { ending.request_stop(); });
  try {
    auto running =
        std::async(std::launch::async, transport::run_to_end, command, ending.get_token());
    if (running.wait_for(time_limit) == std::future_status::timeout) {
      ending.request_stop();
      return fmt::format("it had not ended after {} minutes", time_limit.count());
    }
    const transport::finished_run run = running.get();
    if (run.has_succeeded) {
      return std::nullopt;
    }
    const std::size_t start = run.output.size() - std::min(run.output.size(), output_shown);
    return fmt::format("it {}{}{}", run.how, run.output.empty() ? "" : ": ",
                       transport::one_line(run.output.substr(start)));
  } catch (const std::system_error& error) {
    return error.what();
  }
}

} // namespace troupe::actors
