#include "engine/text/stop_matcher.hpp"

#include <algorithm>

namespace troupe::engine {

void stop_matcher::search::advance(char byte) {
  while (matched > 0 && needle[matched] != byte) {
    matched = borders[matched - 1];
  }
  if (!needle.empty() && needle[matched] == byte) {
    ++matched;
  }
}

stop_matcher::stop_matcher(std::span<const std::string> stop_strings) {
  for (const std::string& needle : stop_strings) {
    search& next = searches_.emplace_back(search{.needle = needle, .borders = {0}});
    for (std::size_t index = 1; index < needle.size(); ++index) {
      next.advance(needle[index]);
      next.borders.push_back(next.matched);
    }
    next.matched = 0;
  }
}

std::string stop_matcher::push(std::string_view piece) {
  if (match_) {
    return {};
  }
  // What is held back starts a stop string, so it is read from there and never stored or moved.
  const std::string_view held = held_back();
  const auto release = [&](std::size_t size) {
    std::string text(held.substr(0, size));
    text.append(piece.substr(0, size - text.size()));
    return text;
  };
  for (std::size_t offset = 0; offset < piece.size(); ++offset) {
    std::size_t longest = 0;
    for (std::size_t index = 0; index < searches_.size(); ++index) {
      search& each = searches_[index];
      each.advance(piece[offset]);
      if (each.matched == each.needle.size() && each.matched > longest) {
        longest = each.matched;
        match_ = index;
      }
    }
    if (match_) {
      return release(held.size() + offset + 1 - longest);
    }
  }
  return release(held.size() + piece.size() - held_back().size());
}

std::string stop_matcher::finish() {
  std::string rest(match_ ? std::string_view() : held_back());
  searches_.clear();
  return rest;
}

std::string_view stop_matcher::held_back() const {
  const auto longest = std::ranges::max_element(searches_, {}, &search::matched);
  if (longest == searches_.end()) {
    return {};
  }
  return std::string_view(longest->needle).substr(0, longest->matched);
}

} // namespace troupe::engine
