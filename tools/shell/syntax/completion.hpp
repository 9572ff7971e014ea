#pragma once

#include <span>
#include <string_view>

#include "tools/shell/syntax/command.hpp"
#include "tools/shell/terminal/line_editor.hpp"

namespace troupe::tools::shell {

/// Completes the last word of `text`. Finds nothing if the line is wrong or the cluster is silent.
completion complete(std::span<const command> commands, const session& shell, std::string_view text);

/// The words that follow `start` in the names of commands.
word_list next_in_names(std::span<const command> commands, std::string_view start);

/// A `name_source`. Folders end in a slash.
word_list file_names(const name_query& query);

} // namespace troupe::tools::shell
