#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/endpoint_settings.hpp"

// Which of an endpoint's settings go with which runtime.

namespace troupe::config {

/// A key that an endpoint has to drop, or to add.
struct misfit {
  std::string_view key;
  /// To follow the name of the key, or that of its flag.
  std::string reason;
};

/// `found` is the runtime that the model's files call for, once they have been seen.
std::vector<misfit> misfits_of(const endpoint_settings& endpoint,
                               std::optional<runtime_kind> found = std::nullopt);

/// Whether `model` stands for files that the nodes fetch. Otherwise it is only a name.
bool needs_model_files(const endpoint_settings& endpoint);

/// By its `device` or its `resources`. With neither, Troupe chooses.
bool asks_for_gpu(const endpoint_settings& endpoint);
bool asks_for_cpu(const endpoint_settings& endpoint);

} // namespace troupe::config
