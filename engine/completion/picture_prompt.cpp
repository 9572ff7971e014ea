#include "engine/completion/picture_prompt.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <xxhash.h>

#include "engine/types/request_error.hpp"
#include "engine/vision/media_job.hpp"
#include "engine/vision/tile_recipe.hpp"

namespace troupe::engine {
namespace {

[[noreturn]] void refuse_misplaced_pictures() {
  throw request_error(request_fault::invalid, "messages",
                      "The model's chat template does not write each picture once and in order; "
                      "send pictures only in messages of the user.");
}

std::size_t next_picture_mark(std::string_view text) {
  const std::string_view shared_start = image_mark.substr(0, image_mark.size() - 1);
  std::size_t place = text.find(shared_start);
  while (place != std::string_view::npos && !text.substr(place).starts_with(image_mark) &&
         !text.substr(place).starts_with(video_mark)) {
    place = text.find(shared_start, place + 1);
  }
  return place;
}

void add_words(std::string_view words, bool are_of_picture, worded_pictures& worded) {
  worded.text += words;
  for (std::size_t place = words.find(image_token); place != std::string_view::npos;
       place = words.find(image_token, place + 1)) {
    worded.is_row.push_back(are_of_picture);
  }
}

/// Each has 31 bits of its own, so two pictures agree in a whole run of them only if they are
/// equal.
void add_picture_tokens(const seen_picture& seen, std::vector<token_id>& tokens) {
  const XXH128_hash_t whole = XXH3_128bits(seen.rows.data(), seen.rows.size());
  for (std::uint64_t row = 0; row < seen.tokens; ++row) {
    const std::array<std::uint64_t, 3> name{whole.high64, whole.low64, row};
    tokens.push_back(-1 - static_cast<token_id>(XXH3_64bits(name.data(), sizeof name) >> 33U));
  }
}

} // namespace

worded_pictures word_pictures(std::string_view rendered, std::span<const picture> pictures) {
  worded_pictures worded;
  for (const picture& each : pictures) {
    const std::size_t place = next_picture_mark(rendered);
    const bool is_video = each.kind == picture_kind::video;
    std::string_view before = rendered.substr(0, place);
    rendered.remove_prefix(before.size());
    if (!rendered.starts_with(is_video ? video_mark : image_mark) ||
        (!is_video && !before.ends_with(image_token))) {
      refuse_misplaced_pictures();
    }
    rendered.remove_prefix(image_mark.size());
    before.remove_suffix(is_video ? 0 : image_token.size());
    add_words(before, false, worded);
    add_words(picture_in(*each.prepared).wording, true, worded);
  }
  if (next_picture_mark(rendered) != std::string_view::npos) {
    refuse_misplaced_pictures();
  }
  add_words(rendered, false, worded);
  return worded;
}

void attach_pictures(sequence_request& sequence, token_id placeholder,
                     const std::vector<bool>& is_row, std::span<const picture> pictures) {
  std::vector<token_id> tokens;
  for (const picture& each : pictures) {
    const seen_picture seen = picture_in(*each.prepared);
    add_picture_tokens(seen, tokens);
    sequence.picture_rows += seen.rows;
  }
  if (std::ranges::count(sequence.prompt, placeholder) != std::ssize(is_row) ||
      std::ranges::count(is_row, true) != std::ssize(tokens)) {
    refuse_misplaced_pictures();
  }
  auto next_flag = is_row.begin();
  auto next_token = tokens.begin();
  for (token_id& token : sequence.prompt) {
    if (token == placeholder && *next_flag++) {
      token = *next_token++;
    }
  }
}

} // namespace troupe::engine
