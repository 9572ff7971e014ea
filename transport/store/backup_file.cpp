#include "transport/store/backup_file.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cluster/types/state_format.hpp"
#include "config/sha256.hpp"
#include "transport/store/format.hpp"
#include "transport/wire/frame.hpp"
#include "transport/wire/stored_state.hpp"

namespace troupe::transport::store {
namespace {

constexpr std::string_view backup_mark = "troupe-backup ";

/// Removes it from `text`, with its `end`.
std::string_view take_until(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

} // namespace

std::string encode_backup(const cluster::desired_state& state) {
  const std::string body = wire::encode_state(state);
  return fmt::format("{}{} {}\n{}", backup_mark, cluster::format_of(state),
                     config::sha256_hex(body), body);
}

cluster::desired_state decode_backup(std::string_view file) {
  if (!file.starts_with(backup_mark)) {
    throw backup_error("this is not a backup: it does not begin with `troupe-backup`");
  }
  file.remove_prefix(backup_mark.size());
  std::string_view heading = take_until(file, '\n');
  const std::string_view format = take_until(heading, ' ');
  if (!is_known_format(format)) {
    throw backup_error(describe_unknown_format("the backup", format));
  }
  if (heading != config::sha256_hex(file)) {
    throw backup_error("the backup is damaged or cut short: its checksum does not match");
  }
  try {
    return wire::decode_state(file);
  } catch (const wire::wire_error& error) {
    throw backup_error(fmt::format("the backup cannot be read: {}", error.what()));
  }
}

} // namespace troupe::transport::store
