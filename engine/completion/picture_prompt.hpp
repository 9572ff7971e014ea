#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/picture.hpp"
#include "engine/types/sequence.hpp"

// From a chat with prepared pictures to a sequence. Both throw `request_error`.

namespace troupe::engine {

struct worded_pictures {
  std::string text;
  /// For each `image_token` in it: whether it stands for a picture's row, or a client wrote it.
  std::vector<bool> is_row;
};

/// Puts each picture's wording in the place of its mark, in what a template has written.
worded_pictures word_pictures(std::string_view rendered, std::span<const picture> pictures);

/// `sequence.prompt` is that text, in which `image_token` has become `placeholder`. Gives it its
/// picture tokens and their rows.
void attach_pictures(sequence_request& sequence, token_id placeholder,
                     const std::vector<bool>& is_row, std::span<const picture> pictures);

} // namespace troupe::engine
