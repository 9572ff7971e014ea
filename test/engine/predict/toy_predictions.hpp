#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "engine/types/prediction.hpp"

// A model whose rows are words, and whose payloads are those words with a space after each.

namespace troupe::engine::toy {

inline tensor column_of(std::vector<std::string> words) {
  return {.type = element_type::text, .shape = {words.size()}, .strings = std::move(words)};
}

inline prediction_request decode(std::string_view payload) {
  std::vector<std::string> words;
  for (std::size_t end = 0; !payload.empty(); payload.remove_prefix(end + 1)) {
    end = payload.find(' ');
    if (end == std::string_view::npos) {
      throw std::runtime_error("a word lacks its space");
    }
    words.emplace_back(payload.substr(0, end));
  }
  return {.inputs = {column_of(std::move(words))}};
}

inline std::string encode(const prediction& answer) {
  std::string payload;
  for (const std::string& word : answer.outputs.at(0).strings) {
    payload += word + " ";
  }
  return payload;
}

/// Each word gets `!` and the params. The word `bad` fails its whole batch.
inline prediction exclaim(const prediction_request& batch) {
  std::vector<std::string> words = batch.inputs.at(0).strings;
  if (std::ranges::count(words, "bad") > 0) {
    throw prediction_error("a bad word");
  }
  for (std::string& word : words) {
    word += "!" + batch.params;
  }
  return {.outputs = {column_of(std::move(words))}};
}

} // namespace troupe::engine::toy
