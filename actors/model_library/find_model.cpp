#include "actors/model_library/find_model.hpp"

#include <memory>
#include <stdexcept>
#include <tuple>

#include <spdlog/spdlog.h>

#include "config/model_address.hpp"
#include "config/runtime_rules.hpp"
#include "engine/cpu/weights/weights_name.hpp"
#include "engine/mlflow/mlmodel.hpp"
#include "engine/model/coverage.hpp"
#include "engine/onnx/graph_file.hpp"
#include "engine/vision/image_classifier.hpp"
#include "transport/console/status_line.hpp"
#include "transport/export/export_to_onnx.hpp"
#include "transport/outside/preset.hpp"
#include "transport/python/environment.hpp"

namespace troupe::actors {
namespace {

using config::runtime_kind;

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) {
    throw std::runtime_error("the node is stopping");
  }
}

transport::model_readers engine_readers() {
  return {.graph_data = [](const auto& graph) { return engine::read_onnx_graph(graph).data_files; },
          .llm_obstacle = engine::why_engine_lacks};
}

/// The ONNX flavor needs no Python, so it is preferred.
void choose_flavor(engine::model_source& source, std::optional<runtime_kind> wanted,
                   const std::string& label) {
  const engine::mlflow_model model = engine::read_mlmodel(source.folder);
  if (model.onnx_file && wanted != runtime_kind::mlflow) {
    source.runtime = runtime_kind::onnx;
    source.file = model.onnx_file;
  } else if (!model.is_pyfunc || wanted == runtime_kind::onnx) {
    throw engine::model_error(transport::printable(
        fmt::format("{} has the flavors [{}], but not {}; {}", label,
                    fmt::join(model.flavors, ", "),
                    wanted == runtime_kind::onnx ? "onnx" : "python_function",
                    model.is_pyfunc ? "leave the runtime out" : "save it again with that one"),
        2000));
  }
}

transport::resolved_model open_with(const transport::model_request& request,
                                    const std::stop_token& stop) {
  transport::resolved_model found = transport::resolve_model(request, stoppable_printer(stop));
  engine::model_source& source = found.source;
  const std::string label = config::shown_model(request.model);
  if (config::is_batched(source.runtime) && !source.file &&
      engine::is_mlflow_model(source.folder)) {
    choose_flavor(source, request.wishes.runtime, label);
  }
  if (!source.reason.empty()) {
    spdlog::info("{} goes to vLLM, since {}", transport::printable(label),
                 transport::printable(source.reason));
  }
  return found;
}

/// So that nobody waits for a download of hours to hear that its engine is missing.
void require_engine(const config::endpoint_settings& endpoint, runtime_kind kind,
                    const std::string& why_needed) {
  if (!config::is_outside(kind) || endpoint.env.contains("PATH")) {
    return;
  }
  const transport::outside::preset preset = transport::outside::preset_for({.kind = kind});
  if (!preset.program.empty()) {
    transport::outside::require_program(preset, preset.program, why_needed);
  }
}

} // namespace

transport::progress_listener stoppable_printer(const std::stop_token& stop) {
  return [stop, print = transport::progress_printer()](const transport::download_progress& now) {
    throw_if_stopped(stop);
    print(now);
  };
}

transport::resolved_model open_model(transport::model_request request,
                                     const std::stop_token& stop) {
  request.wishes.readers = engine_readers();
  return open_with(request, stop);
}

std::uint64_t file_bytes_of(const engine::model_source& source) {
  const transport::model_request files{source.file.value_or(source.folder),
                                       {engine_readers(), source.runtime}};
  return transport::resolve_model(files, nullptr).bytes;
}

void prepare_source(engine::model_source& source, cluster::model_need need,
                    engine::cache_lease& lease, const std::stop_token& stop) {
  if (cluster::lacks_graph(source)) {
    transport::status_line line;
    const auto show = [&](std::string_view activity) {
      throw_if_stopped(stop);
      line.update(activity);
    };
    auto kind = transport::export_kind::encoder;
    if (engine::is_image_classifier(source)) {
      // So that nobody waits for an export to hear that its processor is not supported.
      std::ignore = engine::image_classifier(source.folder);
      kind = transport::export_kind::image_classifier;
    }
    source.file = transport::export_to_onnx(source.folder, lease, show, kind);
  }
  if (need == cluster::model_need::running && cluster::lacks_python(source)) {
    source.python =
        transport::pyfunc_environment(engine::read_python_needs(source.folder), stop, &lease);
  }
}

void lease_what_follows(const engine::model_source& source, engine::cache_lease& lease) {
  if (source.runtime == runtime_kind::troupe) {
    lease.hold(engine::cpu::weights_lease(engine::cpu::weights_name(source)));
  }
  try {
    if (source.runtime == runtime_kind::mlflow) {
      lease.hold(transport::pyfunc_environment_entry(engine::read_python_needs(source.folder)));
    }
  } catch (const std::runtime_error& error) {
    // Then it has no environment, and whoever builds one reports why.
    spdlog::debug("no environment is leased: {}", error.what());
  }
}

engine::model_source find_model(const config::endpoint_settings& endpoint) {
  std::ignore = engine::given_cache_limit();
  if (!config::needs_model_files(endpoint)) {
    return {.runtime = endpoint.runtime.kind.value()};
  }
  require_engine(endpoint, endpoint.runtime.kind.value_or(runtime_kind::troupe), "");
  transport::model_readers readers = engine_readers();
  readers.llm_obstacle = [&](const std::filesystem::path& config_file) {
    std::optional<std::string> obstacle = engine::why_engine_lacks(config_file);
    if (obstacle) {
      require_engine(endpoint, runtime_kind::vllm, *obstacle);
    }
    return obstacle;
  };
  static const auto lease = std::make_shared<engine::cache_lease>();
  const transport::model_request request{
      .model = endpoint.model, .wishes = {readers, endpoint.runtime.kind}, .lease = lease};
  engine::model_source source = open_with(request, {}).source;
  lease_what_follows(source, *lease);
  prepare_source(source, cluster::model_need::running, *lease, {});
  return source;
}

} // namespace troupe::actors
