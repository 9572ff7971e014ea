#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/types/picture.hpp"

// What an ingress and a worker of a media pool say to each other. A job is one picture. For a
// classifier the answer is its input, and for an LLM a `seen_picture`.

namespace troupe::engine {

/// `likely_tokens` is absent for a classifier, whose jobs count in rows.
prediction_request media_job(picture_kind kind, std::string file,
                             std::optional<std::uint32_t> likely_tokens);

struct media_order {
  picture_kind kind = picture_kind::image;
  std::string_view file;
};

/// Throws `prediction_error` unless it is a `media_job`.
media_order order_in(const prediction_request& job);

struct seen_picture {
  /// As in a `tiled_picture`.
  std::string_view wording;
  /// As in `sequence_request::picture_rows`.
  std::string_view rows;
  std::size_t tokens = 0;
};

prediction answer_with(std::string wording, std::string rows, std::size_t row_width);

/// Throws `request_error` unless it comes from `answer_with`.
seen_picture picture_in(const prediction& answer);

} // namespace troupe::engine
