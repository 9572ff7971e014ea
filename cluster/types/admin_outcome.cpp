#include "cluster/types/admin_outcome.hpp"

#include <algorithm>
#include <span>

#include <fmt/format.h>

namespace troupe::cluster {

admin_error no_such(std::string_view kind, std::string_view name,
                    const std::vector<std::string>& known) {
  constexpr std::size_t most_listed = 30;
  constexpr std::size_t longest_name = 200;
  const std::span listed = std::span(known).first(std::min(known.size(), most_listed));
  const std::string others = known.empty()
                                 ? "nor any other"
                                 : fmt::format("only {}{}", fmt::join(listed, ", "),
                                               known.size() > most_listed ? " and more" : "");
  return {admin_fault::not_found,
          fmt::format("There is no {} '{}', {}.", kind, name.substr(0, longest_name), others)};
}

std::string_view to_string(admin_role role) {
  switch (role) {
    case admin_role::read:
      return "read";
    case admin_role::operate:
      return "operate";
    case admin_role::admin:
      break;
  }
  return "admin";
}

std::string_view to_string(drain_mode mode) {
  switch (mode) {
    case drain_mode::none:
      return "none";
    case drain_mode::gentle:
      return "gentle";
    case drain_mode::forced:
      break;
  }
  return "forced";
}

} // namespace troupe::cluster
