#pragma once

#include <stdexcept>

namespace troupe::tools {

/// One line for the user, with the value, the limit and the way out. The exit code is 2.
class usage_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace troupe::tools
