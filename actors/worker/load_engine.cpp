#include "actors/worker/load_engine.hpp"

#include <utility>

#include "engine/encoder/encoder_model.hpp"
#include "engine/encoder/encoder_predictor.hpp"
#include "engine/llm/llm_engine.hpp"
#include "engine/mlflow/mlmodel.hpp"
#include "engine/onnx/onnx_predictor.hpp"
#include "engine/predict/batching_engine.hpp"
#include "transport/kv/ucx_mover.hpp"
#include "transport/outside/outside_engine.hpp"
#include "transport/python/interpreter.hpp"
#include "transport/python/python_predictor.hpp"
#include "transport/wire/prediction_messages.hpp"

namespace troupe::actors {
namespace {

std::unique_ptr<engine::replica_engine> load_llm(const engine::replica_spec& spec,
                                                 const engine::fault_plan& faults,
                                                 engine::report_listener on_report) {
  engine::calibration_site calibration = engine::calibration_site_for(spec);
  // Its costs are not those of the hardware.
  if (faults.slows()) {
    calibration.folder.reset();
  }
  return std::make_unique<engine::llm_engine>(
      engine::with_faults(engine::load_executor(spec), faults),
      transport::kv::ucx_movers(spec.site), std::move(on_report), engine::transfer_faults(faults),
      std::move(calibration));
}

std::unique_ptr<engine::predictor> load_predictor(const engine::replica_spec& spec,
                                                  head_start ahead) {
  if (spec.source.runtime == config::runtime_kind::mlflow) {
    return transport::load_python_predictor(spec, engine::read_mlmodel(spec.source.folder),
                                            std::move(ahead.python));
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
  return load_llm(spec, faults, std::move(on_report));
}

} // namespace troupe::actors
