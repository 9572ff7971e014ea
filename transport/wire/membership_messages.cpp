#include "transport/wire/membership_messages.hpp"

#include "transport/wire/cluster_schemas.hpp"

namespace troupe::transport::wire {

frame encode_membership(const membership_message& message) {
  return frame_writer::encode(message);
}

std::optional<membership_message> decode_membership(const frame& bytes) {
  return frame_reader::decode<membership_message>(bytes);
}

} // namespace troupe::transport::wire
