#include "transport/otlp/trace_context.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

namespace troupe::transport::otlp {
namespace {

/// A `0` stands for any hex digit in lower case.
constexpr std::string_view parent_shape = "00-00000000000000000000000000000000-0000000000000000-00";
constexpr std::size_t most_state_bytes = 512;

bool has_parent_shape(std::string_view text) {
  const auto fits = [](char given, char wanted) {
    return wanted == '-' ? given == '-'
                         : (given >= '0' && given <= '9') || (given >= 'a' && given <= 'f');
  };
  if (!std::ranges::equal(text.substr(0, parent_shape.size()), parent_shape, fits)) {
    return false;
  }
  // A later version may add fields.
  const std::string_view rest = text.substr(parent_shape.size());
  return !text.starts_with("ff") &&
         (rest.empty() || (rest.starts_with('-') && !text.starts_with("00")));
}

std::uint64_t hex_number(std::string_view digits) {
  constexpr int base = 16;
  std::uint64_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number, base);
  return number;
}

} // namespace

std::optional<cluster::trace_context> callers_span(const http::request& request) {
  const std::string_view text = request.find_header("traceparent").value_or("");
  if (!has_parent_shape(text)) {
    return std::nullopt;
  }
  const std::string_view state = request.find_header("tracestate").value_or("");
  cluster::trace_context caller{
      .trace = {hex_number(text.substr(3, 16)), hex_number(text.substr(19, 16))},
      .span = hex_number(text.substr(36, 16)),
      .is_sampled = (hex_number(text.substr(53, 2)) & 1U) != 0,
      .state = std::string(state.size() <= most_state_bytes ? state : "")};
  if (caller.trace == cluster::trace_id{} || caller.span == 0) {
    return std::nullopt;
  }
  return caller;
}

std::string to_hex(cluster::trace_id id) {
  return fmt::format("{:016x}{:016x}", id.high, id.low);
}

} // namespace troupe::transport::otlp
