#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/trace/trace.hpp"

namespace troupe::tools {

struct token_usage {
  std::uint64_t input = 0;
  std::uint64_t output = 0;
  /// The part of `input` that came from the server's prefix cache.
  std::uint64_t cached = 0;
};

/// What came of one request. Times count from when it was sent.
struct reply {
  /// When each event with text arrived. An event may hold several tokens.
  std::vector<seconds> text_times;
  /// When the `finish_reason` arrived.
  std::optional<seconds> finish_time;
  std::optional<token_usage> usage;
  std::optional<std::string> failure;
};

/// Follows one stream of server-sent events from either completions route.
class reply_reader {
public:
  /// Takes the next bytes of the body, cut anywhere. Returns false if it is no use reading on.
  bool feed(int status, std::string_view bytes, seconds now);

  [[nodiscard]] const reply& so_far() const { return reply_; }

  /// `connection_failure` says why the transfer broke, if it did.
  reply finish(int status, const std::optional<std::string>& connection_failure) &&;

private:
  void read_line(std::string_view line, seconds now);
  void read_event(std::string_view data, seconds now);

  reply reply_;
  /// The unfinished line, or the body so far if the request was refused.
  std::string pending_;
};

} // namespace troupe::tools
