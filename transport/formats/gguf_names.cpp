#include "transport/formats/gguf_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <iterator>

#include "config/values.hpp"

namespace troupe::transport {
namespace {

constexpr std::string_view part_suffix = "-00000-of-00000.gguf";

/// 0 unless it is named as a part.
int count_parts(const std::string& name) {
  const auto fits = [](char pattern, unsigned char byte) {
    return pattern == '0' ? std::isdigit(byte) != 0 : pattern == static_cast<char>(byte);
  };
  if (name.size() < part_suffix.size()) {
    return 0;
  }
  const std::string suffix = name.substr(name.size() - part_suffix.size());
  return std::ranges::equal(part_suffix, suffix, fits)
             ? std::stoi(suffix.substr(part_suffix.rfind('-') + 1))
             : 0;
}

/// The name without its extension and its part's number.
std::string stem_of(const std::string& name) {
  const std::size_t suffix = count_parts(name) > 0 ? part_suffix.size() : sizeof(".gguf") - 1;
  return name.substr(0, name.size() - suffix);
}

} // namespace

std::vector<std::string> gguf_models(const std::vector<std::string>& names) {
  std::vector<std::string> models;
  std::ranges::copy_if(names, std::back_inserter(models), [](const std::string& name) {
    return name.ends_with(".gguf") && name.find("mmproj") == std::string::npos &&
           (count_parts(name) == 0 || name.starts_with(stem_of(name) + "-00001-"));
  });
  return models;
}

std::vector<std::string> with_quantization(const std::vector<std::string>& models,
                                           std::string_view tag) {
  const std::string word = "-" + config::lower_case(tag) + "-";
  std::vector<std::string> matches;
  std::ranges::copy_if(models, std::back_inserter(matches), [&](const std::string& name) {
    std::string words = "-" + config::lower_case(stem_of(name)) + "-";
    std::ranges::replace_if(
        words, [](char letter) { return letter == '.' || letter == '/'; }, '-');
    return words.find(word) != std::string::npos;
  });
  return matches;
}

std::vector<std::string> gguf_parts(const std::string& name) {
  const int count = count_parts(name);
  std::vector<std::string> parts;
  for (int part = 1; part <= count; ++part) {
    parts.push_back(fmt::format("{}-{:05}-of-{:05}.gguf", stem_of(name), part, count));
  }
  return parts.empty() ? std::vector{name} : parts;
}

} // namespace troupe::transport
