#include "transport/download/variables.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace troupe::transport {

namespace fs = std::filesystem;

std::optional<std::string> first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') {
      return value;
    }
  }
  return std::nullopt;
}

fs::path home_folder() {
  if (const auto home = first_variable({"HOME"})) {
    return *home;
  }
  const passwd* user = getpwuid(getuid());
  return user == nullptr ? "/" : user->pw_dir;
}

fs::path path_variable(std::initializer_list<const char*> names, const fs::path& otherwise) {
  const auto value = first_variable(names);
  if (value && (*value == "~" || value->starts_with("~/"))) {
    return home_folder().string() + value->substr(1);
  }
  return value ? fs::absolute(*value) : otherwise;
}

} // namespace troupe::transport
