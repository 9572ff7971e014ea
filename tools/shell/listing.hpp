#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/shell/session.hpp"
#include "tools/shell/terminal/table.hpp"

namespace troupe::tools::shell {

struct column {
  std::string title;
  std::function<fragment(const json& entry)> cell;
  alignment side = alignment::left;
};

column text_column(std::string title, std::string_view key);
column number_column(std::string title, std::string_view key);
/// A number, as `text` words it.
column formatted_column(std::string title, std::string_view key,
                        std::string (*text)(const json&, std::string_view));
/// The entry's `state`, in the color of what it means.
column state_column();

/// A table of JSON objects, which may come in several lots.
class listing {
public:
  explicit listing(std::vector<column> columns);

  std::vector<line> lines_for(const json& entries, std::optional<std::size_t> width = {});
  /// Within the terminal's width, if there is one.
  void print_rows(const json& entries);

private:
  std::vector<column> columns_;
  table table_;
};

/// As a table or as JSON. `plural` is for saying that there are none.
void print_list(const session& shell, const json& entries, std::vector<column> columns,
                std::string_view plural);

/// A further table, after a blank line. Nothing at all without entries.
void print_section(const json& entries, std::vector<column> columns);

/// Names and values in two columns, without a header.
void print_pairs(const std::vector<std::pair<std::string, fragment>>& pairs);

} // namespace troupe::tools::shell
