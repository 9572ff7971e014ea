#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace troupe::test {

/// Sets an environment variable for as long as it lives.
class scoped_variable {
public:
  scoped_variable(const char* name, const std::string& value) : name_(name) {
    if (const char* previous = std::getenv(name)) {
      previous_ = previous;
    }
    setenv(name, value.c_str(), 1);
  }
  scoped_variable(const scoped_variable&) = delete;
  scoped_variable& operator=(const scoped_variable&) = delete;

  ~scoped_variable() {
    if (previous_) {
      setenv(name_, previous_->c_str(), 1);
    } else {
      unsetenv(name_);
    }
  }

private:
  const char* name_;
  std::optional<std::string> previous_;
};

} // namespace troupe::test
