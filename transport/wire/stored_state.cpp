#include "transport/wire/stored_state.hpp"

#include "transport/wire/cluster_schemas.hpp"

namespace troupe::transport::wire {
namespace {

using stored_record = std::variant<cluster::desired_state>;

} // namespace

std::string encode_state(const cluster::desired_state& state) {
  const frame bytes = frame_writer::encode(stored_record(state));
  return {bytes.begin(), bytes.end()};
}

cluster::desired_state decode_state(std::string_view bytes) {
  auto record = frame_reader::decode<stored_record>(frame(bytes.begin(), bytes.end()));
  if (!record) {
    throw wire_error("a record holds something other than the desired state");
  }
  return std::get<cluster::desired_state>(std::move(*record));
}

} // namespace troupe::transport::wire
