#include "actors/node_agent/worker_launcher.hpp"

#include <cstdio>

namespace troupe::actors {
namespace {

class real_process final : public launched_worker {
public:
  real_process(const transport::child_command& command, transport::file_descriptor socket,
               const launch_request& request)
      : process_(
            command, std::move(socket),
            [on_output = request.on_output](std::string_view text) {
              on_output(text);
              static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
            },
            request.on_exit) {}

  [[nodiscard]] std::int32_t pid() const override { return process_.pid(); }

  [[nodiscard]] cluster::process_vitals vitals(transport::vitals_depth depth) const override {
    return transport::read_vitals(pid(), depth);
  }

  void kill() override { process_.kill(); }

private:
  transport::child_process process_;
};

} // namespace

worker_launcher process_launcher(transport::child_command command) {
  return [common = std::move(command)](const launch_request& request) {
    transport::child_command own = common;
    for (const auto& [name, value] : request.env) {
      own.variables[name] = value;
    }
    own.variables[replica_variable] = to_string(request.replica);
    transport::socket_pair sockets = transport::make_socket_pair();
    auto process = std::make_unique<real_process>(own, std::move(sockets.far), request);
    offer_on_socket(request.link, std::move(sockets.near));
    return process;
  };
}

} // namespace troupe::actors
