#include "config/document/findings.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/core.h>

namespace troupe::config {
namespace {

/// Cuts out the middle of a long text, since its end says what to do.
std::string shortened(const std::string& text) {
  constexpr std::size_t kept = 300;
  if (text.size() <= 2 * kept) {
    return text;
  }
  const auto start_of_character = [&](std::size_t at) {
    while (at > 0 && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U) {
      --at;
    }
    return at;
  };
  return text.substr(0, start_of_character(kept)) + "..." +
         text.substr(start_of_character(text.size() - kept));
}

std::string to_line(const finding& found, const std::string& file) {
  std::string line;
  if (!file.empty()) {
    line = found.line == 0 ? file + ": " : fmt::format("{}:{}: ", file, found.line);
  }
  line += shortened(found.path.empty() ? found.text : found.path + ": " + found.text);
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return line;
}

} // namespace

std::vector<std::string> findings::lines(severity kind, const std::string& file) const {
  std::vector<finding> chosen;
  std::ranges::copy_if(all, std::back_inserter(chosen),
                       [kind](const finding& each) { return each.kind == kind; });
  std::ranges::stable_sort(chosen, {}, &finding::line);
  std::vector<std::string> result;
  result.reserve(chosen.size());
  for (const finding& each : chosen) {
    result.push_back(to_line(each, file));
  }
  return result;
}

} // namespace troupe::config
