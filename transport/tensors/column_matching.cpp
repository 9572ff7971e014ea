#include "transport/tensors/column_matching.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "transport/tensors/refusal.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::tensors {
namespace {

using engine::field_spec;

bool is_loosely_before(std::string_view left, std::string_view right) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter;
  };
  return std::ranges::lexicographical_compare(trimmed(left), trimmed(right), {}, lower, lower);
}

[[noreturn]] void refuse_twins(const table& source, std::size_t one, std::size_t other) {
  const auto [first, second] = std::minmax(one, other);
  if (source.names[one].empty()) {
    refuse("Columns {} and {} have no names; put all names in one line, with no title above it.",
           first + 1, second + 1);
  }
  refuse("Columns {} and {} are both named {}; rename or remove one.", first + 1, second + 1,
         shown(source.names[one]));
}

/// Finds columns by name in logarithmic time, since both sides may have thousands.
class name_index {
public:
  explicit name_index(const table& source) : source_(source), order_(source.width) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, is_loosely_before, name_at());
  }

  [[nodiscard]] std::optional<std::size_t> find(std::string_view name,
                                                std::span<const field_spec> fields) const {
    const auto alike = std::ranges::equal_range(order_, name, is_loosely_before, name_at());
    const auto is_exact = [&](std::string_view other) { return other == name; };
    const auto is_unclaimed = [&](std::string_view other) {
      return std::ranges::find(fields, other, &field_spec::name) == fields.end();
    };
    const std::optional<std::size_t> exact = only(alike, is_exact);
    return exact ? exact : only(alike, is_unclaimed);
  }

private:
  struct name_reader {
    const table* source;
    std::string_view operator()(std::size_t column) const { return source->names[column]; }
  };

  [[nodiscard]] name_reader name_at() const { return {&source_}; }

  template <class Test>
  [[nodiscard]] std::optional<std::size_t> only(std::span<const std::size_t> columns,
                                                Test passes) const {
    std::optional<std::size_t> found;
    for (const std::size_t column : columns) {
      if (!passes(source_.names[column])) {
        continue;
      }
      if (found) {
        refuse_twins(source_, *found, column);
      }
      found = column;
    }
    return found;
  }

  const table& source_;
  std::vector<std::size_t> order_;
};

std::vector<matched_column> match_by_position(const table& source,
                                              std::span<const field_spec> fields) {
  if (source.width > fields.size() ||
      std::ranges::any_of(fields.subspan(source.width), &field_spec::is_required)) {
    const bool is_one_row = source.width == 1 && source.rows() == fields.size();
    refuse("The table has {}, but the model takes {}{}{}.", counted(source.width, "column"),
           fields.size(), fields.empty() || fields[0].name.empty() ? "" : ": " + listed(fields),
           is_one_row ? "; send even one row as a list of rows" : "");
  }
  std::vector<matched_column> matches(source.width);
  for (std::size_t column = 0; column < source.width; ++column) {
    matches[column] = {&fields[column], column};
  }
  return matches;
}

std::vector<matched_column> match_by_name(const table& source, std::span<const field_spec> fields) {
  const name_index index(source);
  std::vector<matched_column> matches;
  std::vector<std::string_view> missing;
  for (const field_spec& field : fields) {
    if (const std::optional<std::size_t> column = index.find(field.name, fields)) {
      matches.push_back({&field, *column});
    } else if (field.is_required) {
      missing.emplace_back(field.name);
    }
  }
  if (!missing.empty() || matches.empty()) {
    refuse(
        "The model needs {}, but {} {}.", missing.empty() ? listed(fields) : listed(missing),
        source.delimiter ? "the first line, which must name the columns, has" : "the request has",
        listed(source.names));
  }
  return matches;
}

} // namespace

std::vector<matched_column> match_columns(const table& source, std::span<const field_spec> fields) {
  const bool is_as_declared = std::ranges::equal(source.names, fields, {}, {}, &field_spec::name);
  if (is_as_declared || source.names.empty() || fields.empty() || fields.front().name.empty()) {
    return match_by_position(source, fields);
  }
  return match_by_name(source, fields);
}

void check_names_differ(const table& source) {
  std::vector<std::size_t> order(source.names.size());
  std::iota(order.begin(), order.end(), 0);
  const auto name_at = [&](std::size_t column) { return source.names[column]; };
  std::ranges::sort(order, {}, name_at);
  if (const auto twin = std::ranges::adjacent_find(order, {}, name_at); twin != order.end()) {
    refuse_twins(source, twin[0], twin[1]);
  }
}

} // namespace troupe::transport::tensors
