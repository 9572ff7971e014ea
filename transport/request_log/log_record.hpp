#pragma once

#include <string>

#include "cluster/types/request_story.hpp"

namespace troupe::transport {

/// One line of JSON, with its line end. Each column has one type, or is null. `story` has contents.
std::string encode_log_record(const cluster::request_story& story, const std::string& node);

} // namespace troupe::transport
