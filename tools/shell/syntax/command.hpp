#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/shell/syntax/words.hpp"

namespace troupe::tools::shell {

class arguments;
struct session;

struct name_query {
  const session& shell;
  /// What stands before the word.
  const arguments& given;
  std::string_view typed;
};

/// Gives what a word could be. The caller keeps those that start as typed.
using name_source = word_list (*)(const name_query&);

enum class privacy : std::uint8_t {
  open,
  /// A line that has it stays out of the history file.
  secret,
};

struct parameter {
  /// As help shows it: `NODE`, `[NODE]`, `[WORDS...]`, `--force`, `--limit N` or `-f, --follow`.
  std::string_view spelling;
  std::string_view help;
  name_source names = nullptr;
  privacy kind = privacy::open;

  /// `NODE`, `WORDS` or `--follow`.
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] bool is_flag() const { return spelling.starts_with('-'); }
  [[nodiscard]] bool is_optional() const { return is_flag() || spelling.starts_with('['); }
  [[nodiscard]] bool takes_rest() const { return spelling.ends_with("...]"); }
  [[nodiscard]] bool takes_value() const { return !spelling.ends_with(name()); }
};

/// Parsing, help, completion and history all follow from this row.
struct command {
  /// One word, or two as in `token add`.
  std::string_view name;
  std::string_view summary;
  /// Throws `config::config_error` for wrong usage, and another `std::exception` if it fails.
  void (*run)(session&, const arguments&) = nullptr;
  std::vector<parameter> parameters;

  /// As in `drain NODE`, without flags.
  [[nodiscard]] std::string usage() const;
};

/// What every command takes: `--json`, `--yes` and `--help`.
std::span<const parameter> shared_flags();

/// The command's own flags, then the shared ones.
std::vector<const parameter*> flags_of(const command& chosen);

/// Words matched with a command's parameters, which are asked for by `parameter::name`.
class arguments {
public:
  /// Throws `config::config_error` for a word that does not fit.
  arguments(const command& chosen, std::span<const std::string> words);

  /// Throws `config::config_error` if a word is missing.
  void check_complete() const;

  [[nodiscard]] const command& chosen() const { return *chosen_; }
  /// What a further word that is no flag would be, or null.
  [[nodiscard]] const parameter* next_parameter() const;
  [[nodiscard]] bool has_secret() const;

  [[nodiscard]] bool has(std::string_view name) const { return !all(name).empty(); }
  [[nodiscard]] word_list all(std::string_view name) const;
  /// The last, if it was given more than once.
  [[nodiscard]] std::optional<std::string> find(std::string_view name) const;
  /// Of a parameter that is not optional.
  [[nodiscard]] std::string operator[](std::string_view name) const { return find(name).value(); }
  /// Throws `config::config_error`.
  [[nodiscard]] std::optional<std::uint32_t> number(std::string_view name, std::uint32_t least,
                                                    std::uint32_t most) const;

private:
  struct value {
    const parameter* of;
    std::string text;
  };

  void take_flag(std::string_view word);
  [[noreturn]] void refuse(std::string_view problem) const;

  const command* chosen_;
  std::vector<value> values_;
  /// A flag whose value is still to come.
  const parameter* open_flag_ = nullptr;
};

/// `words` start with the name of one of `commands`. Throws `config::config_error`.
arguments parse_command(std::span<const command> commands, std::span<const std::string> words);

} // namespace troupe::tools::shell
