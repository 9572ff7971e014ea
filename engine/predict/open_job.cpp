#include "engine/predict/open_job.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "engine/types/rows.hpp"

namespace troupe::engine {
namespace {

std::optional<std::uint64_t> separable_rows(const prediction_request& request) {
  const std::optional<std::uint64_t> rows = row_count(request);
  const bool has_all_lengths = request.row_tokens.empty() || request.row_tokens.size() == rows;
  return rows > 0U && has_all_lengths ? rows : std::nullopt;
}

/// Equal only for requests that `can_join`. One with gaps stays apart from one without, since a gap
/// changes the type of a whole column in pandas.
std::string kind_of(const prediction_request& request) {
  std::string kind;
  const auto add_number = [&kind](std::uint64_t number) {
    constexpr unsigned more_follows = 0x80;
    for (; number >= more_follows; number >>= 7U) {
      kind += static_cast<char>(number | more_follows);
    }
    kind += static_cast<char>(number);
  };
  const auto add_text = [&](const std::string& text) {
    add_number(text.size());
    kind += text;
  };
  add_number(static_cast<std::uint64_t>(request.layout));
  add_number(request.row_tokens.empty() ? 0 : 1);
  add_text(request.params);
  for (const tensor& input : request.inputs) {
    add_text(input.name);
    add_number(static_cast<std::uint64_t>(input.type));
    add_number(input.gaps.empty() ? 0 : 1);
    add_number(input.shape.size());
    std::for_each(input.shape.begin() + 1, input.shape.end(), add_number);
  }
  return kind;
}

} // namespace

std::uint64_t padded_size(const prediction_request& request) {
  const std::vector<std::uint32_t>& tokens = request.row_tokens;
  const std::uint64_t size =
      tokens.empty() ? row_count(request).value_or(1) : tokens.size() * std::ranges::max(tokens);
  return std::max<std::uint64_t>(size, 1);
}

open_job::open_job(prediction_request request, std::uint64_t bytes, bool is_guaranteed)
    : request_(std::move(request)),
      bytes_(bytes),
      is_guaranteed_(is_guaranteed),
      rows_(separable_rows(request_)) {}

job_outline open_job::outline(sequence_id id, bool may_merge) const {
  return {.id = id,
          .is_guaranteed = is_guaranteed_,
          .kind = may_merge && rows_ ? std::optional(kind_of(request_)) : std::nullopt,
          .rows = rows(),
          .row_tokens = request_.row_tokens};
}

bool open_job::add_part(std::uint64_t first, std::uint64_t count, prediction part) {
  parts_.emplace(first, std::move(part));
  answered_rows_ += count;
  return answered_rows_ == rows();
}

std::optional<prediction> open_job::take_answer() {
  std::optional<prediction> answer;
  for (auto& [first, part] : parts_) {
    if (!answer) {
      answer = std::move(part);
    } else if (can_join(*answer, part)) {
      append_rows(*answer, part);
    } else {
      answer.reset();
      break;
    }
  }
  drop_parts();
  return answer;
}

void open_job::drop_parts() {
  parts_.clear();
  answered_rows_ = 0;
}

} // namespace troupe::engine
