#include "actors/model_library/find_model.hpp"

#include "transport/hub/resolve_model.hpp"

namespace troupe::actors {

engine::model_source find_model(const config::endpoint_settings& endpoint) {
  return transport::resolve_model(endpoint.model, transport::progress_printer());
}

} // namespace troupe::actors
