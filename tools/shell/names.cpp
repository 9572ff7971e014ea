#include "tools/shell/names.hpp"

#include <utility>

#include <fmt/core.h>

namespace troupe::tools::shell {

std::string collection::path() const {
  return fmt::format("/{}s", noun);
}

std::string collection::path(std::string_view name, std::string_view action) const {
  return fmt::format("{}/{}{}{}", path(), transport::url_encode(name), action.empty() ? "" : "/",
                     action);
}

json collection::find(const session& shell, std::string_view name) const {
  const json list = shell.api.get(path());
  const json found = entries_with(list, key, name);
  if (found.empty()) {
    throw std::runtime_error(
        fmt::format("there is no {} '{}'{}", noun, name,
                    suggest(name, names_in(list, key), fmt::format("; `{}s` lists them", noun))));
  }
  return found.front();
}

word_list names_in(const json& list, std::string_view key) {
  word_list names;
  for (const json& entry : list) {
    names.push_back(text_at(entry, key));
  }
  return names;
}

json get_quickly(const session& shell, std::string path) {
  return shell.api.get(std::move(path), std::chrono::seconds(3));
}

} // namespace troupe::tools::shell
