#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "transport/curl/transfer.hpp"

namespace troupe::transport {

/// A file to download, as its source has described it.
struct download_order {
  std::string url;
  /// The model, as it may be shown.
  std::string model;
  std::string name;
  std::optional<std::uint64_t> size;
  /// Its ETag, or else its time. Bytes of replies with another are never joined. Empty: unchecked.
  std::string validator;
  /// Whether the bytes of separate requests are known to be of this very file. If not, it comes in
  /// one reply.
  bool is_identified = true;
  /// Otherwise it is tried once.
  bool is_patient = true;
};

/// The ETag, or else the time, or else nothing.
std::string validator_of(const transfer& reply);

/// What the head of a reply says of its body.
struct reply_span {
  reply_span(const transfer& reply, const download_order& order);

  bool is_part = false;
  /// Absent if a part does not say where it lies.
  std::optional<std::uint64_t> first;
  std::optional<std::uint64_t> last;
  /// It has another validator or size than the order.
  bool is_of_another_version = false;
  /// It has no validator, although the order has one.
  bool is_of_unknown_version = false;
};

} // namespace troupe::transport
