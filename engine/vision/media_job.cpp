#include "engine/vision/media_job.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/types/bf16.hpp"
#include "engine/types/request_error.hpp"

namespace troupe::engine {
namespace {

/// In the order of `picture_kind`.
constexpr std::array<std::string_view, 3> picture_kind_names{"image", "glance", "video"};

tensor one_string(std::string_view name, element_type type, std::string value) {
  tensor result{.name = std::string(name), .type = type, .shape = {1}};
  result.strings.push_back(std::move(value));
  return result;
}

} // namespace

prediction_request media_job(picture_kind kind, std::string file,
                             std::optional<std::uint32_t> likely_tokens) {
  prediction_request job;
  job.inputs.push_back(one_string(picture_kind_names.at(static_cast<std::size_t>(kind)),
                                  element_type::bytes, std::move(file)));
  if (likely_tokens) {
    job.row_tokens = {*likely_tokens};
  }
  return job;
}

media_order order_in(const prediction_request& job) {
  if (job.inputs.size() == 1 && job.inputs.front().strings.size() == 1) {
    const auto* name = std::ranges::find(picture_kind_names, job.inputs.front().name);
    if (name != picture_kind_names.end()) {
      return {static_cast<picture_kind>(name - picture_kind_names.begin()),
              job.inputs.front().strings.front()};
    }
  }
  throw prediction_error("a job of a media pool is one image or one video");
}

prediction answer_with(std::string wording, std::string rows, std::size_t row_width) {
  const std::size_t tokens = rows.size() / (row_width * sizeof(bf16));
  prediction answer;
  answer.outputs.push_back(one_string("wording", element_type::text, std::move(wording)));
  answer.outputs.push_back({.name = "rows",
                            .type = element_type::uint16,
                            .shape = {1, tokens, row_width},
                            .numbers = std::move(rows)});
  return answer;
}

seen_picture picture_in(const prediction& answer) {
  const std::vector<tensor>& parts = answer.outputs;
  if (parts.size() != 2 || parts.front().strings.size() != 1 || parts.back().shape.size() != 3 ||
      parts.back().numbers.empty()) {
    throw request_error(request_fault::unavailable, "", "The media pool's answer cannot be read.");
  }
  return {parts.front().strings.front(), parts.back().numbers, parts.back().shape[1]};
}

} // namespace troupe::engine
