#pragma once

#include <string>

namespace troupe::transport {

/// Each is empty if it is not set.
struct aws_profile {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string region;
  std::string endpoint;
  std::string authorities;
};

/// Reads the variables and the two files of AWS's own tools, with their precedence. It runs no
/// program and asks no server. Throws `engine::model_error`.
aws_profile aws_profile_from_environment();

} // namespace troupe::transport
