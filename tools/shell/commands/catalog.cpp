#include "tools/shell/commands/catalog.hpp"

#include <initializer_list>

namespace troupe::tools::shell {
namespace {

std::vector<command> joined(std::initializer_list<std::vector<command>> lists) {
  std::vector<command> commands;
  for (const std::vector<command>& list : lists) {
    commands.insert(commands.end(), list.begin(), list.end());
  }
  return commands;
}

} // namespace

std::span<const topic> all_topics() {
  static const std::vector<topic> topics{
      {"Looking", joined({list_commands(), kv_commands(), tree_commands(), event_commands(),
                          diagnose_commands(), top_commands()})},
      {"Endpoints", joined({settings_commands(), endpoint_commands(), restart_commands(),
                            rollout_commands(), chat_commands()})},
      {"Capacity and routing",
       joined({capacity_commands(), usage_commands(), why_commands(), shard_commands()})},
      {"Nodes", joined({node_commands(), upgrade_commands()})},
      {"Access", access_commands()},
      {"Backups", backup_commands()},
      {"The shell", help_commands()},
  };
  return topics;
}

std::span<const command> all_commands() {
  static const std::vector<command> commands = [] {
    std::vector<command> all;
    for (const topic& each : all_topics()) {
      all.insert(all.end(), each.commands.begin(), each.commands.end());
    }
    return all;
  }();
  return commands;
}

} // namespace troupe::tools::shell
