#include "actors/ingress/call.hpp"

#include <fmt/core.h>

#include "config/sha256.hpp"
#include "engine/types/image_format.hpp"

namespace troupe::actors {

// Only the equality of sessions matters, so a long name need not be kept.
std::string call::session(const std::string& in_body) const {
  constexpr std::size_t longest_kept = 256;
  const std::string_view header = request.find_header("x-troupe-session").value_or("");
  const std::string_view given = header.empty() ? in_body : header;
  return given.size() > longest_kept ? config::sha256_hex(given) : std::string(given);
}

bool has_image_body(const transport::http::request& request) {
  return engine::format_of_image(request.body).has_value();
}

std::string to_text(cluster::request_id id) {
  return fmt::format("{:016x}", static_cast<std::uint64_t>(id));
}

} // namespace troupe::actors
