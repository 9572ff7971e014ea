#include "engine/types/rows.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "engine/types/elements.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine {
namespace {

std::span<const std::uint64_t> row_shape(const tensor& data) {
  return std::span(data.shape).subspan(1);
}

std::optional<std::uint64_t> shared_rows(data_layout layout, const std::vector<tensor>& all) {
  if (layout == data_layout::document || all.empty()) {
    return std::nullopt;
  }
  const std::optional<std::uint64_t> rows = row_count(all.front());
  const auto has_as_many = [&](const tensor& data) { return row_count(data) == rows; };
  return std::ranges::all_of(all, has_as_many) ? rows : std::nullopt;
}

std::vector<tensor> slice_each(const std::vector<tensor>& all, std::uint64_t first,
                               std::uint64_t count) {
  std::vector<tensor> slices;
  slices.reserve(all.size());
  for (const tensor& data : all) {
    slices.push_back(slice_rows(data, first, count));
  }
  return slices;
}

bool can_join_each(const std::vector<tensor>& left, const std::vector<tensor>& right) {
  return std::ranges::equal(
      left, right, [](const tensor& one, const tensor& other) { return can_join(one, other); });
}

void append_each(std::vector<tensor>& to, const std::vector<tensor>& more) {
  invariant(to.size() == more.size(), "joined rows have the same tensors");
  for (std::size_t index = 0; index < to.size(); ++index) {
    append_rows(to[index], more[index]);
  }
}

} // namespace

std::optional<std::uint64_t> row_count(const tensor& data) {
  if (data.shape.empty()) {
    return std::nullopt;
  }
  return data.shape.front();
}

std::optional<std::uint64_t> row_count(const prediction_request& request) {
  return shared_rows(request.layout, request.inputs);
}

std::optional<std::uint64_t> row_count(const prediction& answer) {
  return shared_rows(answer.layout, answer.outputs);
}

tensor slice_rows(const tensor& data, std::uint64_t first, std::uint64_t count) {
  invariant(!data.shape.empty() && count <= data.shape[0] && first <= data.shape[0] - count,
            "a slice lies within its tensor");
  const std::uint64_t width = element_count(row_shape(data)).value_or(0);
  const std::uint64_t begin = first * width;
  const std::uint64_t end = begin + count * width;

  tensor slice{.name = data.name, .type = data.type, .shape = data.shape};
  slice.shape[0] = count;
  if (const std::size_t bytes = element_bytes(data.type)) {
    slice.numbers = data.numbers.substr(begin * bytes, (end - begin) * bytes);
  } else {
    slice.strings.assign(data.strings.begin() + begin, data.strings.begin() + end);
  }
  for (auto gap = std::ranges::lower_bound(data.gaps, begin); gap != data.gaps.end() && *gap < end;
       ++gap) {
    slice.gaps.push_back(*gap - begin);
  }
  return slice;
}

prediction_request slice_rows(const prediction_request& request, std::uint64_t first,
                              std::uint64_t count) {
  prediction_request slice{.layout = request.layout,
                           .inputs = slice_each(request.inputs, first, count),
                           .params = request.params};
  if (const std::vector<std::uint32_t>& tokens = request.row_tokens; !tokens.empty()) {
    invariant(first + count <= tokens.size(), "each row has a count of tokens");
    slice.row_tokens.assign(tokens.begin() + first, tokens.begin() + first + count);
  }
  return slice;
}

prediction slice_rows(const prediction& answer, std::uint64_t first, std::uint64_t count) {
  return {.layout = answer.layout, .outputs = slice_each(answer.outputs, first, count)};
}

bool can_join(const tensor& left, const tensor& right) {
  return !left.shape.empty() && !right.shape.empty() && left.type == right.type &&
         left.name == right.name && std::ranges::equal(row_shape(left), row_shape(right));
}

bool can_join(const prediction_request& left, const prediction_request& right) {
  return left.layout == right.layout && left.params == right.params &&
         left.row_tokens.empty() == right.row_tokens.empty() && row_count(left) &&
         row_count(right) && can_join_each(left.inputs, right.inputs);
}

bool can_join(const prediction& left, const prediction& right) {
  return left.layout == right.layout && row_count(left) && row_count(right) &&
         can_join_each(left.outputs, right.outputs);
}

void append_rows(tensor& to, const tensor& more) {
  invariant(can_join(to, more), "joined rows have one name, type and shape");
  const std::uint64_t held = element_count(to.shape).value_or(0);
  for (const std::uint64_t gap : more.gaps) {
    to.gaps.push_back(held + gap);
  }
  to.shape[0] += more.shape[0];
  to.numbers += more.numbers;
  to.strings.insert(to.strings.end(), more.strings.begin(), more.strings.end());
}

void append_rows(prediction_request& to, const prediction_request& more) {
  append_each(to.inputs, more.inputs);
  to.row_tokens.insert(to.row_tokens.end(), more.row_tokens.begin(), more.row_tokens.end());
}

void append_rows(prediction& to, const prediction& more) {
  append_each(to.outputs, more.outputs);
}

} // namespace troupe::engine
