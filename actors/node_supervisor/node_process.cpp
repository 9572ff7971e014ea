#include "actors/node_supervisor/node_process.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <stdexcept>

#include <spdlog/spdlog.h>

#include "actors/framework/runtime.hpp"
#include "actors/model_library/fetch_threads.hpp"
#include "actors/node_supervisor/node_supervisor.hpp"
#include "cluster/membership/seed_state.hpp"
#include "engine/cuda/cuda_executor.hpp"
#include "engine/machine/machine.hpp"
#include "engine/machine/nvml.hpp"
#include "transport/process/stop_signals.hpp"

namespace troupe::actors {
namespace {

/// With one thread, a step's output passes through all actors on a single wake-up.
std::uint32_t scheduler_threads() {
  constexpr std::uint32_t cores_per_thread = 16;
  return std::clamp(engine::usable_cores() / cores_per_thread, 1U, 4U);
}

std::uint64_t draw_random() {
  std::random_device device;
  return (std::uint64_t{device()} << 32U) | device();
}

model_finder finder_of(const node_setup& setup, model_exchange* exchange) {
  model_finder::settings finder{exchange, setup.state_dir.value_or("") / "models"};
  if (setup.first_model) {
    const cluster::endpoint_record first = cluster::seed_state(setup.cluster).endpoints.at(0);
    finder.known = {{first.settings.name, first.revision, first.settings.model},
                    *setup.first_model};
  }
  return model_finder(std::move(finder));
}

engine::gpu_inventory find_gpus(const config::node_settings& node) {
  engine::gpu_inventory gpus = visible_gpus(node);
  if (gpus.is_broken) {
    spdlog::warn("this node can use no GPU: {}", gpus.absence);
  } else if (node.gpus && gpus.devices.size() < node.gpus->size()) {
    spdlog::warn("this node's key gpus names {}, but it can see {} of those", node.gpus->size(),
                 gpus.devices.size());
  }
  for (const engine::gpu_state& gpu : gpus.devices) {
    if (gpu.trouble) {
      spdlog::warn("GPU {} is set aside: {}", gpu.number, *gpu.trouble);
    } else if (!gpus.has_engine || gpu.architecture < engine::least_gpu_architecture) {
      spdlog::warn(
          "Troupe's own engine cannot use GPU {} ({}): {}", gpu.number, gpu.name,
          gpus.has_engine ? "it is too old for bf16" : "it was built without a CUDA toolkit");
    }
  }
  return gpus;
}

transport::otlp::settings otlp_settings_of(const node_setup& setup) {
  transport::otlp::settings otlp =
      transport::otlp::read_settings([](const char* name) { return std::getenv(name); });
  for (const std::string& warning : otlp.warnings) {
    spdlog::warn("{}", warning);
  }
  otlp.resource.insert({{"service.name", "troupe"},
                        {"service.version", setup.build},
                        {"service.instance.id", fmt::format("{:016x}", draw_random())},
                        {"troupe.cluster", setup.cluster.name},
                        {"troupe.node", setup.self.name}});
  return otlp;
}

node_surroundings surroundings_of(const node_setup& setup, fetch_threads& fetchers,
                                  model_exchange* exchange) {
  const config::node_settings& node = setup.self;
  return {.capacity = {node.cpus.value_or(engine::usable_physical_cores()),
                       node.memory_bytes.value_or(engine::usable_memory_bytes()), find_gpus(node)},
          .pid = ::getpid(),
          .random = draw_random,
          .fetch_model = std::bind_front(&fetch_threads::start, &fetchers),
          .exchange = exchange,
          .launch_worker = process_launcher(setup.worker_command),
          .read_gpus = engine::read_gpus,
          .otlp = otlp_settings_of(setup)};
}

} // namespace

engine::gpu_inventory visible_gpus(const config::node_settings& node) {
  engine::gpu_inventory gpus = engine::read_gpus();
  gpus.has_engine = engine::cuda::has_engine();
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  engine::narrow_gpus(gpus,
                      visible != nullptr ? std::optional<std::string_view>(visible) : std::nullopt,
                      node.gpus);
  return gpus;
}

void run_node_process(node_setup setup) {
  const transport::stop_signals signals;
  std::optional<std::string> error = "the node's supervisor failed";
  {
    runtime actors(scheduler_threads());
    const auto exchange = setup.peer_listener ? std::make_unique<model_exchange>() : nullptr;
    fetch_threads fetchers(finder_of(setup, exchange.get()));
    const node_surroundings surroundings = surroundings_of(setup, fetchers, exchange.get());
    const node_supervisor_actor supervisor = spawn_node_supervisor(
        actors.system(), {std::move(setup), surroundings,
                          [&error](std::optional<std::string> why) { error = std::move(why); }});
    supervisor->attach_functor([&signals] { signals.finish(); });
    while (signals.wait()) {
      caf::anon_send(supervisor, stop_node{});
    }
    // An actor may start a fetch until it has ended, and a fetch answers through the actor system.
    actors.system().await_all_actors_done();
  }
  if (error) {
    throw std::runtime_error(*error);
  }
}

} // namespace troupe::actors
