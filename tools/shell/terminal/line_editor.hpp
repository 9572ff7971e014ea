#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::tools::shell {

struct completion {
  /// Goes in at the cursor.
  std::string insertion;
  /// Listed if there is nothing to insert.
  std::vector<std::string> choices;
};

/// Reads lines from a terminal, with Emacs keys or what `~/.editrc` says. Writes no file.
class line_editor {
public:
  /// Gets the line up to the cursor, and must not throw.
  using completer = std::function<completion(std::string_view)>;

  explicit line_editor(completer complete);
  line_editor(const line_editor&) = delete;
  line_editor& operator=(const line_editor&) = delete;
  ~line_editor();

  /// Absent for Ctrl-D. Ctrl-C drops the line and starts another.
  std::optional<std::string> read(std::string_view prompt);

  /// For the up arrow and Ctrl-R.
  void remember(const std::string& text);

private:
  struct state;
  std::unique_ptr<state> state_;
};

} // namespace troupe::tools::shell
