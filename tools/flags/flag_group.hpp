#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include "tools/flags/usage_error.hpp"
#include "tools/trace/trace.hpp"

// For the commands that replay traces. Whatever is wrong throws `usage_error`.

namespace troupe::tools {

/// CLI11's own conversions take "nan" as in any range, and "010" as octal.
template <typename Number>
Number parse_number(std::string_view flag, std::string_view text, Number lowest, Number highest) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const bool is_in_range = value >= lowest && value <= highest;
  if (error != std::errc() || end != text.end() || !is_in_range) {
    throw usage_error(fmt::format("{} is '{}', but must be a {}number from {} to {}", flag, text,
                                  std::is_integral_v<Number> ? "whole " : "", lowest, highest));
  }
  return value;
}

/// Adds flags under one heading of the help.
class flag_group {
public:
  flag_group(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  CLI::Option* text(const std::string& flag, const std::string& value_name,
                    const std::function<void(const std::string&)>& take, const std::string& help) {
    return app_.add_option_function(flag, take, help)->type_name(value_name)->group(heading_);
  }

  template <typename Target>
  CLI::Option* count(const std::string& flag, Target& target, std::uint32_t lowest,
                     std::uint32_t highest, const std::string& help) {
    const auto take = [=, &target](const std::string& value) {
      target = parse_number(flag, value, lowest, highest);
    };
    return text(flag, "N", take, help);
  }

  template <typename Target>
  CLI::Option* positive(const std::string& flag, Target& target, const std::string& help) {
    const auto take = [=, &target](const std::string& value) {
      target = Target(parse_number(flag, value, 0.000001, 1e6));
    };
    return text(flag, "X", take, help);
  }

  void toggle(const std::string& flag, bool& target, const std::string& help) {
    app_.add_flag(flag, target, help)->group(heading_);
  }

private:
  CLI::App& app_;
  std::string heading_;
};

inline void add_length_flags(flag_group& flags, trace_scaling& scaling, CLI::Option* trace) {
  flags.positive("--input-scale", scaling.input, "Multiplies its prompts' lengths (1)")
      ->needs(trace);
  flags.positive("--output-scale", scaling.output, "Multiplies its answers' lengths (1)")
      ->needs(trace);
  flags
      .count("--max-context", scaling.max_context, 2, longest_sequence,
             "Shorten its requests to N tokens, in and out")
      ->needs(trace);
}

/// False if the arguments asked for help, which has then been printed.
inline bool parse_or_help(CLI::App& app, const std::vector<std::string>& arguments) {
  try {
    // CLI11 takes arguments from the back.
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return false;
  } catch (const CLI::ParseError& error) {
    throw usage_error(fmt::format("{}; see {} --help", error.what(), app.get_name()));
  }
  return true;
}

} // namespace troupe::tools
