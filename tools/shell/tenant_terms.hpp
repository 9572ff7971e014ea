#pragma once

#include <vector>

#include "tools/shell/listing.hpp"
#include "tools/shell/syntax/command.hpp"

// A tenant's endpoints, limits and provisioning, as people type and read them.

namespace troupe::tools::shell {

/// `first`, and then the flags that `terms_to_set` reads.
std::vector<parameter> with_terms_flags(std::vector<parameter> first);

/// Those of the three that the flags change, as the admin API takes them. `tenant` is its entry in
/// the list, or null. Throws `config::config_error`.
json terms_to_set(const arguments& given, const json& tenant);

/// `endpoints` lists those that exist.
std::vector<column> terms_columns(const json& endpoints);

} // namespace troupe::tools::shell
