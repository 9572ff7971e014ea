#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "actors/ingress/call.hpp"

namespace troupe::actors {

enum class audience : std::uint8_t { anyone, key_holders };

struct route {
  /// A GET is served on the I/O thread, and a POST on a work queue.
  std::string_view method;
  /// One `*` may stand for a name, which may hold slashes.
  std::string_view path;
  /// Answers, or starts a request that will, or throws `engine::request_error`.
  void (*serve)(const route_context&, call&);
  audience allowed = audience::key_holders;
  transport::error_wording wording = nullptr;
  /// What a trace calls its work, such as `chat`. Empty: it runs no model, and is in no ledger.
  std::string_view operation;
  /// A small body takes less time to read than to hand to another thread.
  bool is_quick = false;
  /// Its body need not be text.
  bool takes_bytes = false;

  [[nodiscard]] bool runs_model() const { return !operation.empty(); }
};

struct route_match {
  const route* target;
  std::string name;
};

/// Joining a base URL and a path often leaves a slash too many.
std::string without_spare_slashes(std::string_view path);

/// `path` has no spare slashes. Throws `transport::http::protocol_error` if there is none.
route_match find_route(std::string_view path);

/// Chat completions below the admin API. It checks no key, so its caller must check a token.
const route& operators_chat();

/// That of the protocol which a path belongs to, even if it has no route.
transport::error_wording wording_for(std::string_view path);

/// Throws `engine::request_error` if the ingress takes no new work.
void refuse_while_draining(const endpoint_directory& directory);

} // namespace troupe::actors
