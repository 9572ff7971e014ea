#include "actors/worker/load_engine.hpp"

#include <utility>

#include "actors/worker/grammar_process.hpp"
#include "engine/cpu/cpu_executor.hpp"
#include "engine/cuda/cuda_executor.hpp"
#include "engine/encoder/encoder_model.hpp"
#include "engine/encoder/encoder_predictor.hpp"
#include "engine/llm/llm_engine.hpp"
#include "engine/mlflow/mlmodel.hpp"
#include "engine/model/checkpoint.hpp"
#include "engine/onnx/onnx_predictor.hpp"
#include "engine/predict/batching_engine.hpp"
#include "engine/ranks/follower.hpp"
#include "engine/ranks/group_executor.hpp"
#include "engine/vision/media_predictor.hpp"
#include "transport/download/variables.hpp"
#include "transport/kv/ucx_mover.hpp"
#include "transport/outside/outside_engine.hpp"
#include "transport/python/interpreter.hpp"
#include "transport/python/python_predictor.hpp"
#include "transport/wire/prediction_messages.hpp"

namespace troupe::actors {
namespace {

std::unique_ptr<engine::executor> load_device(const engine::replica_spec& spec,
                                              const engine::fault_plan& faults,
                                              engine::rank_group* group) {
  return engine::with_faults(spec.grant.gpus.empty()
                                 ? engine::cpu::load_cpu_executor(spec, group)
                                 : engine::cuda::load_cuda_executor(spec, group),
                             faults);
}

bool wants_speculation() {
  const std::string wish = transport::first_variable({"TROUPE_SPECULATION"}).value_or("auto");
  if (wish != "auto" && wish != "off") {
    throw engine::model_error("TROUPE_SPECULATION must be auto or off");
  }
  return wish == "auto";
}

std::unique_ptr<engine::replica_engine> start_llm(std::unique_ptr<engine::executor> device,
                                                  const engine::replica_spec& spec,
                                                  const engine::fault_plan& faults,
                                                  engine::report_listener on_report) {
  engine::calibration_site calibration = engine::calibration_site_for(spec);
  // Its costs are not those of the hardware.
  if (faults.slows()) {
    calibration.folder.reset();
  }
  const auto make = [&](engine::report_listener listener) {
    return std::make_unique<engine::llm_engine>(
        std::move(device), transport::kv::ucx_movers(spec.site), std::move(listener),
        engine::transfer_faults(faults), std::move(calibration),
        wants_speculation() && !faults.slows());
  };
  return engine::with_grammars(make, grammars_from_process(spec.source), std::move(on_report));
}

std::unique_ptr<engine::predictor> load_predictor(const engine::replica_spec& spec,
                                                  head_start ahead) {
  if (spec.source.runtime == config::runtime_kind::mlflow) {
    return transport::load_python_predictor(spec, engine::read_mlmodel(spec.source.folder),
                                            std::move(ahead.python));
  }
  if (spec.source.runtime == config::runtime_kind::media) {
    return engine::load_media_predictor(spec);
  }
  if (engine::is_encoder(spec.source.folder)) {
    return engine::load_encoder_predictor(spec);
  }
  if (spec.max_context) {
    throw engine::model_error(
        "max_context: it is for models of text, and this one takes tensors; leave it out");
  }
  return engine::load_onnx_predictor(spec);
}

} // namespace

head_start get_ready(std::string_view wish) {
  try {
    if (wish == "onnx") {
      engine::load_onnx_runtime();
    } else if (wish.starts_with('/')) {
      return {std::make_shared<transport::interpreter>(wish)};
    }
  } catch (const std::exception&) {
    return {};
  }
  return {};
}

std::unique_ptr<engine::replica_engine> load_engine(const engine::replica_spec& spec,
                                                    const engine::fault_plan& faults,
                                                    engine::report_listener on_report,
                                                    head_start ahead) {
  if (config::is_outside(spec.source.runtime)) {
    return transport::make_outside_engine(spec, std::move(on_report));
  }
  if (config::is_batched(spec.source.runtime)) {
    const engine::payload_codec msgpack{transport::wire::decode_prediction_request,
                                        transport::wire::encode};
    return engine::make_batching_engine(load_predictor(spec, std::move(ahead)),
                                        std::move(on_report), msgpack, spec);
  }
  return start_llm(load_device(spec, faults, nullptr), spec, faults, std::move(on_report));
}

std::unique_ptr<engine::replica_engine> load_rank(const engine::replica_spec& spec,
                                                  const engine::fault_plan& faults,
                                                  engine::report_listener on_report,
                                                  engine::rank_group others) {
  const auto group = std::make_shared<engine::rank_group>(std::move(others));
  std::unique_ptr<engine::executor> share = load_device(spec, faults, group.get());
  if (group->self.is_follower()) {
    return engine::follow_group(std::move(share), group, std::move(on_report));
  }
  return start_llm(
      engine::lead_group(std::move(share), group, engine::open_checkpoint(spec.source).shape), spec,
      faults, std::move(on_report));
}

} // namespace troupe::actors
