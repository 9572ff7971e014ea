#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "cluster/types/desired_state.hpp"

namespace troupe::transport::store {

/// The bytes are no backup, are damaged, or come from a later release. One line for the user.
class backup_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The line `troupe-backup FORMAT SHA256`, then the state as the stores hold it, which is binary.
std::string encode_backup(const cluster::desired_state& state);

/// Throws `backup_error`.
cluster::desired_state decode_backup(std::string_view file);

} // namespace troupe::transport::store
