#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::fuzz {

/// A family of parsers. Whatever the bytes, each gives a result or throws the error that it
/// declares, which `feed` catches. Anything else is a fault.
struct target {
  std::string_view name;
  /// Returns whether the bytes were accepted.
  bool (*feed)(std::string_view bytes);
  /// Valid inputs, from which to stray.
  std::vector<std::string> (*seeds)();
};

extern const target api;
extern const target csv;
extern const target http;
extern const target jinja;
extern const target safetensors;
extern const target scoring;
extern const target tokenizer;
extern const target wire;

inline constexpr std::array targets{&api,         &csv,     &http,      &jinja,
                                    &safetensors, &scoring, &tokenizer, &wire};

/// Runs `step`, and returns false if it throws one of these errors. Any other passes.
template <class Error, class... Others, class Step>
bool allowing(const Step& step) {
  try {
    if constexpr (sizeof...(Others) == 0) {
      step();
      return true;
    } else {
      return allowing<Others...>(step);
    }
  } catch (const Error&) {
    return false;
  }
}

/// Takes the first byte off, as a choice among `count`.
std::size_t take_choice(std::string_view& bytes, std::size_t count);

/// Writes a file into a folder of this process's own, and returns its path.
std::filesystem::path as_file(std::string_view name, std::string_view bytes);

std::string contents_of(const std::filesystem::path& file);

} // namespace troupe::fuzz
