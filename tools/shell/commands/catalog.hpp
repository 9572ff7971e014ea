#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tools/shell/syntax/command.hpp"

// A new command is a function and a row in one of these lists, each in a file of its own.

namespace troupe::tools::shell {

std::vector<command> list_commands();
std::vector<command> kv_commands();
std::vector<command> tree_commands();
std::vector<command> event_commands();
std::vector<command> diagnose_commands();
std::vector<command> top_commands();
std::vector<command> settings_commands();
std::vector<command> endpoint_commands();
std::vector<command> restart_commands();
std::vector<command> rollout_commands();
std::vector<command> chat_commands();
std::vector<command> capacity_commands();
std::vector<command> usage_commands();
std::vector<command> why_commands();
std::vector<command> shard_commands();
std::vector<command> node_commands();
std::vector<command> upgrade_commands();
std::vector<command> access_commands();
std::vector<command> backup_commands();
std::vector<command> help_commands();

/// A heading in the help.
struct topic {
  std::string_view title;
  std::vector<command> commands;
};

std::span<const topic> all_topics();
std::span<const command> all_commands();

} // namespace troupe::tools::shell
