#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "engine/ports/predictor.hpp"
#include "engine/ports/replica_engine.hpp"

namespace troupe::engine {

/// How requests and answers look in a job's payloads.
struct payload_codec {
  /// May throw `std::runtime_error`, which refuses that job.
  prediction_request (*decode)(std::string_view payload) = nullptr;
  std::string (*encode)(const prediction& answer) = nullptr;
};

/// Runs jobs on `model` in batches, on a thread of its own. Of `spec` it reads the runtime's
/// settings and the grant.
std::unique_ptr<replica_engine> make_batching_engine(std::unique_ptr<predictor> model,
                                                     report_listener on_report, payload_codec codec,
                                                     const replica_spec& spec);

} // namespace troupe::engine
