#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/types/desired_state.hpp"

namespace troupe::cluster {

enum class admin_fault : std::uint8_t {
  revoked,
  not_found,
  conflict,
  precondition_failed,
  /// The command did not get to where it would be carried out.
  not_applied,
  outcome_unknown,
};

class admin_error : public std::runtime_error {
public:
  admin_error(admin_fault fault, const std::string& message)
      : std::runtime_error(message), fault_(fault) {}

  [[nodiscard]] admin_fault fault() const { return fault_; }

private:
  admin_fault fault_;
};

/// Says that no `kind`, such as an endpoint, has that name, and lists those that exist.
admin_error no_such(std::string_view kind, std::string_view name,
                    const std::vector<std::string>& known);

template <class Record>
const std::string& record_name(const Record& record) {
  if constexpr (requires { record.settings; }) {
    return record.settings.name;
  } else {
    return record.name;
  }
}

/// Like `find_named`, but throws `admin_error`.
template <class List>
auto& require_named(List& list, std::string_view kind, std::string_view name) {
  if (auto* found = find_named(list, name)) {
    return *found;
  }
  std::vector<std::string> known;
  known.reserve(list.size());
  for (const auto& each : list) {
    known.push_back(record_name(each));
  }
  throw no_such(kind, name, known);
}

/// One way in which two states differ.
struct state_change {
  /// `endpoint`, `tenant`, `token` or `node`.
  std::string kind;
  std::string name;
  /// `create`, `update` or `delete`.
  std::string action;
  /// The endpoint's workers will be replaced.
  bool restarts = false;
  std::optional<config::endpoint_settings> before;
  std::optional<config::endpoint_settings> after;
  std::optional<config::tenant_settings> tenant_before;
  std::optional<config::tenant_settings> tenant_after;
  /// Of an endpoint whose prices change.
  std::optional<price_list> prices_before;
  std::optional<price_list> prices_after;
};

/// A place in the state's history. The term comes first, since a store that was lost and begun anew
/// counts its versions from 1.
struct state_mark {
  std::uint64_t term = 0;
  std::uint64_t version = 0;

  auto operator<=>(const state_mark&) const = default;
};

struct admin_outcome {
  std::optional<admin_fault> fault;
  /// One line for a person; for `fetch_logs`, the text.
  std::string message;
  /// Of the state afterwards, if the leader has carried out the command.
  std::optional<state_mark> mark;
  std::vector<state_change> changes;
};

std::string_view to_string(admin_role role);
std::string_view to_string(drain_mode mode);

} // namespace troupe::cluster
