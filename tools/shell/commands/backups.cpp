#include <filesystem>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/words.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/difference.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/syntax/completion.hpp"
#include "tools/shell/terminal/text.hpp"
#include "transport/files/durable_file.hpp"

namespace troupe::tools::shell {
namespace {

void backup(session& shell, const arguments& given) {
  const std::string file = given["FILE"];
  const std::string state = shell.api.administer({.path = "/backup"});
  if (std::filesystem::exists(file)) {
    // The file is put in place by renaming, which would replace a device or a pipe.
    if (!std::filesystem::is_regular_file(std::filesystem::symlink_status(file))) {
      throw config::config_error(fmt::format("{} is not a plain file", file));
    }
    shell.confirm(fmt::format("Overwrite {}?", file));
  }
  transport::replace_file(file, state);
  shell.report(
      {{"message", fmt::format("wrote {} to {}", config::counted(state.size(), "byte"), file)},
       {"file", file}});
}

void restore(session& shell, const arguments& given) {
  const std::string file = given["FILE"];
  const auto bytes = transport::read_file_if_any(file);
  if (!bytes || bytes->empty()) {
    throw config::config_error(fmt::format("{} {}", file, bytes ? "is empty" : "does not exist"));
  }
  const auto upload = [&](const char* path) {
    return parse_reply(shell.api.administer({.method = "POST",
                                             .path = path,
                                             .body = {bytes->begin(), bytes->end()},
                                             .content_type = "application/octet-stream"}));
  };
  const json preview = upload("/restore?dry_run=true");
  show_difference(shell, preview);
  if (given.has("--dry-run")) {
    shell.report(preview);
    return;
  }
  shell.confirm(fmt::format("Replace the cluster's state with the backup ({})?",
                            config::counted(at(preview, "changes").size(), "change")));
  shell.report(upload("/restore"));
}

} // namespace

std::vector<command> backup_commands() {
  return {
      {"backup",
       "Save the cluster's stored state",
       backup,
       {{"FILE", "Only you may read it afterwards", file_names}}},
      {"restore",
       "Show how a backup differs, and go back to it",
       restore,
       {{"FILE", "What `backup` wrote", file_names}, {"--dry-run", "Only show the difference"}}},
  };
}

} // namespace troupe::tools::shell
