#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/types/lease_report.hpp"
#include "cluster/types/usage.hpp"
#include "transport/wire/frame.hpp"

namespace troupe::transport::wire {

/// One of the two is present.
struct inquiry_subject {
  std::optional<cluster::usage_query> usage;
  /// An id that a client got.
  std::optional<std::string> request;
};

struct described_request {
  /// Of its arrival.
  std::chrono::milliseconds unix_time{};
  /// As the admin API gives it, worded by its own ingress, which may be of a later release.
  std::string json;
};

struct inquiry_findings {
  /// Its `missing` is for the requests too.
  cluster::usage_report usage;
  std::vector<described_request> requests;
};

struct inquiry {
  std::uint64_t number = 0;
  inquiry_subject subject;
};

struct inquiry_answer {
  std::uint64_t number = 0;
  inquiry_findings findings;
};

using account_message = std::variant<cluster::lease_report, inquiry, inquiry_answer>;

frame encode_account(const account_message& message);

/// Absent: a kind of message that a later release has added. Throws `wire_error`.
std::optional<account_message> decode_account(const frame& bytes);

} // namespace troupe::transport::wire
