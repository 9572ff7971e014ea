#pragma once

#include <string>
#include <string_view>

#include "tools/shell/json_values.hpp"
#include "tools/shell/session.hpp"
#include "tools/shell/syntax/command.hpp"

namespace troupe::tools::shell {

/// One of the admin API's lists.
struct collection {
  std::string_view noun;
  /// The field that names an entry.
  std::string_view key = "name";

  [[nodiscard]] std::string path() const;
  /// Of one entry, or of an action on it.
  [[nodiscard]] std::string path(std::string_view name, std::string_view action = "") const;
  /// Throws, with a suggestion, if there is none of that name.
  json find(const session& shell, std::string_view name) const;
};

inline constexpr collection all_nodes{"node"};
inline constexpr collection all_endpoints{"endpoint"};
inline constexpr collection all_replicas{"replica", "id"};
inline constexpr collection all_tenants{"tenant"};
inline constexpr collection all_tokens{"token"};

word_list names_in(const json& list, std::string_view key);

/// For completion, which should not keep the user waiting.
json get_quickly(const session& shell, std::string path);

/// A `name_source`.
template <const collection& List>
word_list names_of(const name_query& query) {
  return names_in(get_quickly(query.shell, List.path()), List.key);
}

} // namespace troupe::tools::shell
