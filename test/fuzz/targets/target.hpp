#pragma once

#include <array>
#include <filesystem>
#include <span>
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

extern const target admin;
extern const target api;
extern const target csv;
extern const target http;
extern const target jinja;
extern const target manifests;
extern const target replies;
extern const target safetensors;
extern const target scoring;
extern const target tokenizer;
extern const target wire;

inline constexpr std::array targets{&admin,   &api,       &csv,     &http,
                                    &jinja,   &manifests, &replies, &safetensors,
                                    &scoring, &tokenizer, &wire};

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

/// One of the parsers of a target that has several. The first byte chooses among them.
struct reader {
  void (*read)(const std::string& bytes);
  std::string_view example;
};

template <auto Read>
void read_with(const std::string& bytes) {
  static_cast<void>(Read(bytes));
}

template <class... Errors>
bool feed_one_of(std::span<const reader> readers, std::string_view bytes) {
  const reader& chosen = readers[take_choice(bytes, readers.size())];
  return allowing<Errors...>([&] { chosen.read(std::string(bytes)); });
}

std::vector<std::string> examples_of(std::span<const reader> readers);

/// Writes a file into a folder of this process's own, and returns its path.
std::filesystem::path as_file(std::string_view name, std::string_view bytes);

std::string contents_of(const std::filesystem::path& file);

} // namespace troupe::fuzz
