#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/types/prediction.hpp"

namespace troupe::engine {

struct predictor_facts {
  /// Hashes the model's files, so it is the same on every machine.
  std::string weights_id;
  std::uint64_t weight_bytes = 0;
  /// A row's answer does not depend on the other rows, so requests may be merged and cut up.
  bool has_independent_rows = false;
  /// A small input for probes and calibration. Absent: the model's files suggest none.
  std::optional<prediction_request> example;
};

/// A loaded model that answers a whole batch at once. One thread at a time calls it.
class predictor {
public:
  predictor() = default;
  predictor(const predictor&) = delete;
  predictor& operator=(const predictor&) = delete;
  virtual ~predictor() = default;

  [[nodiscard]] virtual const predictor_facts& facts() const = 0;

  /// Throws `prediction_error`. Any other exception means that it is broken, and ends the worker.
  virtual prediction predict(const prediction_request& batch) = 0;

  /// Returns once the model could take a batch. This is the probe of one without an example.
  virtual void ping() {}
};

} // namespace troupe::engine
