#include "engine/text/jinja/value.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "engine/text/unicode.hpp"

namespace troupe::engine::jinja {
namespace {

/// What one allocation costs beside its content.
constexpr std::size_t allocation_steps = 2;

} // namespace

value::value() noexcept = default;

value::value(std::string text) {
  check_text_size(text.size());
  spend(allocation_steps + text.size() / bytes_per_step);
  data_ = std::make_shared<const std::string>(std::move(text));
}

value::value(list items, list_kind kind) : kind_(kind) {
  spend(allocation_steps + items.size());
  for (const value& item : items) {
    contain(item);
  }
  data_ = std::make_shared<const list>(std::move(items));
}

value::value(dict fields) {
  spend(allocation_steps + 2 * fields.size());
  for (const auto& field : fields) {
    contain(field.first);
    contain(field.second);
  }
  data_ = std::make_shared<const dict>(std::move(fields));
}

void value::contain(const value& part) {
  nesting_ = std::max<std::uint16_t>(nesting_, part.nesting_ + 1);
  check_depth(nesting_, max_nesting);
}

bool value::truth() const {
  if (is_number()) {
    return number() != 0;
  }
  if (is_string()) {
    return !text().empty();
  }
  if (is_list()) {
    return kind_ == list_kind::generator || !items().empty();
  }
  return is_dict() ? !fields().empty() : is_object();
}

std::int64_t value::integer() const {
  if (!is_integer()) {
    refuse("an integer");
  }
  return is_boolean() ? static_cast<std::int64_t>(std::get<bool>(data_))
                      : std::get<std::int64_t>(data_);
}

double value::number() const {
  if (!is_number()) {
    refuse("a number");
  }
  return is_float() ? std::get<double>(data_) : static_cast<double>(integer());
}

const std::string& value::text() const {
  if (!is_string()) {
    refuse("a string");
  }
  return *std::get<shared_text>(data_);
}

const list& value::items() const {
  if (!is_list()) {
    refuse("a list");
  }
  return *std::get<shared_list>(data_);
}

const dict& value::fields() const {
  if (!is_dict()) {
    refuse("a dict");
  }
  return *std::get<shared_dict>(data_);
}

object& value::target() const {
  if (!is_object()) {
    refuse("a macro, a function or a namespace");
  }
  return *std::get<object*>(data_);
}

std::string_view value::description() const {
  constexpr std::array<std::string_view, std::variant_size_v<decltype(data_)>> names{
      "an undefined value", "none",   "a boolean", "an integer", "a float",
      "a string",           "a list", "a dict",    "an object"};
  return names[data_.index()];
}

void value::refuse(std::string_view expected) const {
  throw error(fmt::format("expected {} but got {}", expected, description()));
}

bool value::operator==(const value& other) const {
  spend(1);
  if (is_number() && other.is_number()) {
    return is_float() || other.is_float() ? number() == other.number()
                                          : integer() == other.integer();
  }
  if (data_.index() != other.data_.index() || kind_ != other.kind_) {
    return false;
  }
  if (is_string()) {
    spend(std::min(text().size(), other.text().size()) / bytes_per_step);
    return text() == other.text();
  }
  if (is_list()) {
    return items() == other.items();
  }
  if (is_dict()) {
    return fields().size() == other.fields().size() &&
           std::ranges::all_of(fields(), [&](const auto& field) {
             const value* counterpart = find(other.fields(), field.first);
             return counterpart != nullptr && *counterpart == field.second;
           });
  }
  return !is_object() || &target() == &other.target();
}

const value* find(const dict& fields, const value& key) {
  if (key.is_string()) {
    return find_named(fields, key.text());
  }
  const auto found = std::ranges::find(fields, key, &dict::value_type::first);
  return found == fields.end() ? nullptr : &found->second;
}

const value* find_named(const dict& fields, std::string_view name) {
  // Most keys are ruled out by their length alone, which takes a fraction of a step.
  spend(fields.size() * (4 + name.size()) / bytes_per_step);
  const auto found = std::ranges::find_if(fields, [name](const auto& field) {
    return field.first.is_string() && field.first.text() == name;
  });
  return found == fields.end() ? nullptr : &found->second;
}

void assign(dict& fields, value key, value content) {
  const value* existing = find(fields, key);
  if (existing == nullptr) {
    fields.emplace_back(std::move(key), std::move(content));
    return;
  }
  std::ranges::find(fields, existing, [](const auto& field) { return &field.second; })->second =
      std::move(content);
}

value with_field(const value& source, const char* name, value content) {
  dict fields = source.fields();
  assign(fields, name, std::move(content));
  return fields;
}

value iterate(const value& source) {
  if (source.is_list()) {
    return source;
  }
  list items;
  if (source.is_string()) {
    for (std::string_view rest = source.text(); !rest.empty();) {
      const std::size_t size = unicode::first_character(rest).size;
      items.emplace_back(rest.substr(0, size));
      rest.remove_prefix(size);
    }
  } else if (source.is_dict()) {
    for (const auto& field : source.fields()) {
      items.push_back(field.first);
    }
  } else if (!source.is_undefined()) {
    source.refuse("something to iterate over");
  }
  return items;
}

list pairs(const dict& fields) {
  list tuples;
  for (const auto& field : fields) {
    tuples.emplace_back(list{field.first, field.second}, list_kind::tuple);
  }
  return tuples;
}

value arguments::get(std::size_t index, std::string_view name, value otherwise) const {
  if (index < positional.size()) {
    return positional[index];
  }
  if (const value* found = find_named(named, name)) {
    return *found;
  }
  return otherwise;
}

arguments arguments::after(std::size_t count) const {
  const auto skipped = static_cast<std::ptrdiff_t>(std::min(count, positional.size()));
  return {.positional = list(positional.begin() + skipped, positional.end()), .named = named};
}

value object::attribute(std::string_view /*name*/) const {
  return {};
}

void object::set_attribute(const value& /*name*/, const value& /*content*/) {
  throw error("only a namespace's attributes can be set");
}

value object::call(const arguments& /*given*/) const {
  throw error("only a macro or a function can be called");
}

} // namespace troupe::engine::jinja
