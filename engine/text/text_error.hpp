#pragma once

#include <stdexcept>

namespace troupe::engine {

/// A request's text or messages cannot be turned into tokens. It is the client's to fix (HTTP 400),
/// and the text says how.
class text_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace troupe::engine
