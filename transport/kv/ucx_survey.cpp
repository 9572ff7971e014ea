#include "transport/kv/ucx_survey.hpp"

#include "transport/kv/ucx_context.hpp"

namespace troupe::transport::kv {

std::set<std::string> ucx_transports(const std::string& host) {
  return ucx_context(find_host_network(host), std::nullopt, {}).transports();
}

} // namespace troupe::transport::kv
