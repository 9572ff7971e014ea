#include "cluster/types/state_format.hpp"

#include <algorithm>

#include "cluster/types/media_pool.hpp"
#include "config/model_address.hpp"
#include "config/replica_counts.hpp"

namespace troupe::cluster {
namespace {

bool names_gpus_or_ranks(const config::endpoint_settings& settings) {
  return settings.device == config::device_choice::cuda || settings.resources.gpus ||
         settings.tensor_parallel || settings.prefill_tensor_parallel;
}

bool names_stages(const config::endpoint_settings& settings) {
  return is_media_pool(settings.name) || settings.media != config::media_settings{} ||
         !settings.guards.empty();
}

} // namespace

std::uint32_t allowed_format(const desired_state& state) {
  // Releases that record none use formats up to this one unasked, and their users count on that.
  return std::max(state.finalized_format.value_or(scaling_format), format_of(state));
}

std::uint32_t format_of(const desired_state& state) {
  const auto has_request_log = [](const endpoint_record& endpoint) {
    return endpoint.settings.request_log.has_value();
  };
  if (std::ranges::any_of(state.endpoints, has_request_log)) {
    return request_log_format;
  }
  const auto has_stages = [](const endpoint_record& endpoint) {
    return names_stages(endpoint.settings) ||
           (endpoint.previous && names_stages(endpoint.previous->settings));
  };
  if (std::ranges::any_of(state.endpoints, has_stages)) {
    return stage_format;
  }
  const auto has_gpus_or_ranks = [](const endpoint_record& endpoint) {
    return names_gpus_or_ranks(endpoint.settings) ||
           (endpoint.previous && names_gpus_or_ranks(endpoint.previous->settings));
  };
  const auto names_gpus = [](const node_record& node) { return node.settings.gpus.has_value(); };
  if (std::ranges::any_of(state.endpoints, has_gpus_or_ranks) ||
      std::ranges::any_of(state.nodes, names_gpus)) {
    return gpu_format;
  }
  const auto has_scaling = [](const endpoint_record& endpoint) {
    return endpoint.settings.scaling != config::scaling_settings{} || endpoint.rollout ||
           config::wanted_decoders(endpoint.settings) == 0;
  };
  if (std::ranges::any_of(state.endpoints, has_scaling)) {
    return scaling_format;
  }
  const auto has_runtime_or_address = [](const endpoint_record& endpoint) {
    return endpoint.settings.runtime != config::runtime_settings{} ||
           config::is_model_address(endpoint.settings.model);
  };
  if (std::ranges::any_of(state.endpoints, has_runtime_or_address)) {
    return 3;
  }
  const auto has_targets = [](const endpoint_record& endpoint) {
    return endpoint.settings.targets != config::target_settings{};
  };
  const auto has_more = [](const config::tenant_settings& tenant) {
    return tenant != config::tenant_settings{tenant.name, tenant.key_sha256};
  };
  const bool is_plain = std::ranges::none_of(state.endpoints, has_targets) &&
                        std::ranges::none_of(state.tenants, has_more);
  return is_plain ? 1 : 2;
}

} // namespace troupe::cluster
