#pragma once

#include <stdexcept>

namespace troupe::config {

/// A setting is wrong. The text is one line for the user, with the value and what is allowed.
class config_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace troupe::config
