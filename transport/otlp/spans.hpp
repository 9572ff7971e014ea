#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cluster/types/request_story.hpp"

namespace troupe::transport::otlp {

struct attribute {
  std::string_view key;
  std::variant<std::string, std::uint64_t, double, std::vector<std::string_view>> value;
};

struct span {
  std::string name;
  cluster::time_point began;
  cluster::time_point ended;
  std::vector<attribute> attributes;
  /// Present: it has failed.
  std::optional<std::string> error;
};

/// The request's own span, by the GenAI conventions, and then its children in the order of their
/// start. None has anything of its contents.
std::vector<span> spans_of(const cluster::request_story& story);

} // namespace troupe::transport::otlp
