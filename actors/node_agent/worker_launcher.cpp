#include "actors/node_agent/worker_launcher.hpp"

#include <sys/prctl.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include <spdlog/spdlog.h>

#include "engine/machine/cgroup.hpp"
#include "transport/console/log.hpp"
#include "transport/isolation/enclosure.hpp"
#include "transport/isolation/path_shield.hpp"
#include "transport/isolation/worker_environment.hpp"

namespace troupe::actors {
namespace {

transport::child_process::output_listener echoing(const launch_request& request) {
  const std::string replica = request.link ? to_string(request.replica) : "";
  return [on_output = request.on_output,
          to_log = transport::output_to_log({{"source", "worker"}, {"replica", replica}})](
             std::string_view text) {
    on_output(text);
    to_log(text);
  };
}

/// Our own code keeps to its grant by itself. A shield would also keep it from its peers' memory,
/// which is the fastest way for KV blocks.
class trusted_process final : public launched_worker {
public:
  trusted_process(const transport::child_command& command, transport::file_descriptor socket,
                  const launch_request& request)
      : process_(command, std::move(socket), request.on_output, request.on_exit) {}

  [[nodiscard]] std::int32_t pid() const override { return process_.pid(); }

  [[nodiscard]] cluster::process_vitals vitals(transport::vitals_depth depth) const override {
    return transport::read_vitals(pid(), depth);
  }

  void kill() override { process_.kill(); }

private:
  transport::child_process process_;
};

transport::cgroup_parents find_cgroup_parents() {
  const char* wish = std::getenv("TROUPE_CGROUPS");
  if (wish != nullptr && std::string_view(wish) == "off") {
    return {};
  }
  const auto unified = engine::cgroup::own_folder("/", "");
  if (unified && transport::open_unified_cgroup(*unified)) {
    return {.unified = unified};
  }
  return {.cpu = engine::cgroup::own_folder("/", "cpu"),
          .memory = engine::cgroup::own_folder("/", "memory")};
}

/// Once, and only in a node that has a worker to confine.
const transport::cgroup_parents& prepare_to_confine() {
  static const transport::cgroup_parents parents = [] {
    if (!transport::path_shield::is_possible()) {
      // This at least hides our memory and environment from all but root.
      ::prctl(PR_SET_DUMPABLE, 0);
      spdlog::warn(
          "this kernel has no Landlock, so a model's code can read this node's files, its tokens "
          "and keys among them");
    }
    return find_cgroup_parents();
  }();
  return parents;
}

class confined_process final : public launched_worker {
public:
  confined_process(transport::child_command command, transport::file_descriptor socket,
                   const launch_request& request)
      : enclosure_(std::move(command), request.spec.grant, prepare_to_confine(), std::move(socket),
                   request.on_output, request.on_exit) {}

  [[nodiscard]] std::int32_t pid() const override { return enclosure_.pid(); }

  [[nodiscard]] cluster::process_vitals vitals(transport::vitals_depth depth) const override {
    return enclosure_.vitals(depth);
  }

  void kill() override { enclosure_.kill(); }

  [[nodiscard]] std::string terms() const override {
    return enclosure_.terms() +
           (transport::path_shield::is_possible() ? ", under Landlock" : ", without Landlock");
  }

  [[nodiscard]] std::optional<std::string> overrun() const override { return enclosure_.overrun(); }

private:
  transport::enclosure enclosure_;
};

std::unique_ptr<launched_worker> start_process(transport::child_command command,
                                               transport::file_descriptor socket,
                                               const launch_request& request) {
  using config::runtime_kind;
  transport::scrub_environment(command, request.spec, request.env);
  command.variables[replica_variable] = to_string(request.replica);
  const runtime_kind kind = request.spec.runtime.kind.value_or(runtime_kind::troupe);
  if (kind == runtime_kind::troupe || kind == runtime_kind::remote) {
    command.withheld_paths.clear();
    return std::make_unique<trusted_process>(command, std::move(socket), request);
  }
  transport::withhold_secrets(command, request.spec);
  return std::make_unique<confined_process>(std::move(command), std::move(socket), request);
}

/// A worker whose link and listeners are not known when it starts.
class spare_process final : public launched_worker {
public:
  spare_process(transport::child_command command, launch_request request)
      : on_output_(std::move(request.on_output)), on_exit_(std::move(request.on_exit)) {
    const engine::model_source& source = request.spec.source;
    request.env[spare_variable] =
        source.python.value_or(source.runtime == config::runtime_kind::onnx ? "onnx" : "nothing");
    request.on_output = [this](std::string_view text) {
      const std::scoped_lock lock(mutex_);
      on_output_(text);
    };
    request.on_exit = [this](transport::process_end end) {
      const std::scoped_lock lock(mutex_);
      has_ended_ = true;
      on_exit_(std::move(end));
    };
    process_ = start_process(std::move(command), std::move(sockets_.far), request);
  }

  [[nodiscard]] bool adopt(const launch_request& request) override {
    const std::scoped_lock lock(mutex_);
    if (!has_ended_) {
      on_output_ = echoing(request);
      on_exit_ = request.on_exit;
      offer_on_socket(request.link, std::move(sockets_.near));
    }
    return !has_ended_;
  }

  [[nodiscard]] std::int32_t pid() const override { return process_->pid(); }

  [[nodiscard]] cluster::process_vitals vitals(transport::vitals_depth depth) const override {
    return process_->vitals(depth);
  }

  void kill() override { process_->kill(); }
  [[nodiscard]] std::string terms() const override { return process_->terms(); }
  [[nodiscard]] std::optional<std::string> overrun() const override { return process_->overrun(); }

private:
  std::mutex mutex_;
  transport::child_process::output_listener on_output_;
  transport::child_process::exit_listener on_exit_;
  bool has_ended_ = false;
  transport::socket_pair sockets_ = transport::make_socket_pair();
  std::unique_ptr<launched_worker> process_;
};

} // namespace

worker_launcher process_launcher(transport::child_command command) {
  return [common = std::move(command)](launch_request request) -> std::unique_ptr<launched_worker> {
    request.on_output = echoing(request);
    if (!request.link) {
      return std::make_unique<spare_process>(common, request);
    }
    transport::socket_pair sockets = transport::make_socket_pair();
    auto process = start_process(common, std::move(sockets.far), request);
    offer_on_socket(request.link, std::move(sockets.near));
    return process;
  };
}

} // namespace troupe::actors
