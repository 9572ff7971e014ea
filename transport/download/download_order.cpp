#include "transport/download/download_order.hpp"

#include "transport/download/retries.hpp"

namespace troupe::transport {

std::string validator_of(const transfer& reply) {
  return reply.header("ETag").value_or(reply.header("Last-Modified").value_or(""));
}

reply_span::reply_span(const transfer& reply, const download_order& order)
    : is_part(reply.status() == 206) {
  if (!order.validator.empty()) {
    const std::string validator = validator_of(reply);
    is_of_unknown_version = validator.empty();
    is_of_another_version = !validator.empty() && validator != order.validator;
  }
  if (!is_part) {
    first = 0;
    return;
  }
  // "bytes FIRST-LAST/SIZE", where the size may be a star.
  const std::string range = reply.header("Content-Range").value_or("");
  const auto number_after = [&](char mark) {
    return leading_number(range, range.substr(0, range.find(mark)) + mark);
  };
  first = leading_number(range, "bytes ");
  last = number_after('-');
  if (const auto size = number_after('/'); size && order.size && size != order.size) {
    is_of_another_version = true;
  }
}

} // namespace troupe::transport
