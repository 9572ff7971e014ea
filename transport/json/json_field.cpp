#include "transport/json/json_field.hpp"

#include <fmt/core.h>
#include <simdjson.h>
#include <variant>

#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/types/request_error.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport::json {
namespace {

namespace dom = simdjson::dom;
using engine::request_error;
using engine::request_fault;

constexpr std::size_t escape_size = 6;

/// The UTF-16 unit of the `\uXXXX` at `position`, or 0 if there is none.
unsigned escaped_unit(std::string_view body, std::size_t position) {
  unsigned unit = 0;
  if (position + escape_size <= body.size() && body.substr(position, 2) == "\\u") {
    std::from_chars(&body[position + 2], body.data() + position + escape_size, unit, 16);
  }
  return unit;
}

void replace_lone_surrogates(std::string& body) {
  const auto half_at = [&](std::size_t position) { return escaped_unit(body, position) & 0xFC00U; };
  constexpr unsigned high = 0xD800;
  constexpr unsigned low = 0xDC00;
  std::size_t position = 0;
  while ((position = body.find('\\', position)) != std::string::npos) {
    const unsigned half = half_at(position);
    if (half == high && half_at(position + escape_size) == low) {
      position += escape_size;
    } else if (half == high || half == low) {
      body.replace(position, escape_size, "\\ufffd");
    }
    position += 2;
  }
}

std::string explain(simdjson::error_code error, std::string_view body) {
  switch (error) {
    case simdjson::EMPTY:
      return "The body is empty; send a JSON object.";
    case simdjson::DEPTH_ERROR:
      return fmt::format("The body's JSON nests deeper than the limit of {} levels.", max_depth);
    case simdjson::UTF8_ERROR:
      return "The body is not UTF-8; send it in UTF-8, or name its charset in Content-Type.";
    case simdjson::NUMBER_ERROR:
      return "The body is not valid JSON: a number is malformed or does not fit 64 bits.";
    case simdjson::UNESCAPED_CHARS:
      return "The body is not valid JSON: a string holds a raw line break or control character, "
             "which must be escaped.";
    default:
      return fmt::format("The body is not valid JSON: {} It starts: {}",
                         simdjson::error_message(error), excerpt(body));
  }
}

std::optional<std::int64_t> whole_number(dom::element value) {
  if (std::int64_t exact = 0; value.get(exact) == simdjson::SUCCESS) {
    return exact;
  }
  double real = 0;
  if (value.get(real) == simdjson::SUCCESS && std::trunc(real) == real && std::abs(real) < 0x1p63) {
    return static_cast<std::int64_t>(real);
  }
  return std::nullopt;
}

template <class Value>
Value read_as(dom::element value, const field& owner, std::string_view expected) {
  Value result{};
  if (value.get(result) != simdjson::SUCCESS) {
    owner.reject(expected);
  }
  return result;
}

/// PHP and Lua cannot tell an empty object from an empty array.
bool is_empty_array(dom::element value) {
  dom::array items;
  return value.get(items) == simdjson::SUCCESS && items.size() == 0;
}

void check_count(const field& owner, std::size_t count, std::size_t most) {
  if (count > most) {
    throw request_error(
        request_fault::invalid, owner.path(),
        fmt::format("'{}' has {} entries, over the limit of {}.", owner.path(), count, most));
  }
}

} // namespace

struct field::handle {
  dom::element element;
  /// Null for the root. A path is put together only when asked for, since a copy in each of many
  /// deep values would take a thousand times the memory of their body.
  std::shared_ptr<const handle> parent;
  /// A member's name, or an item's index.
  std::variant<std::string_view, std::size_t> place;
};

struct document::parsed {
  dom::parser parser;
  dom::element root;
};

field::field(handle value) : value_(std::make_shared<const handle>(std::move(value))) {}

std::string field::path() const {
  std::string text;
  for (const handle* step = value_.get(); step->parent; step = step->parent.get()) {
    if (const auto* name = std::get_if<std::string_view>(&step->place)) {
      text.insert(0, (step->parent->parent ? "." : "") + excerpt(*name));
    } else {
      text.insert(0, fmt::format("[{}]", std::get<std::size_t>(step->place)));
    }
  }
  return text;
}

kind field::type() const {
  switch (value_->element.type()) {
    case dom::element_type::NULL_VALUE:
      return kind::null;
    case dom::element_type::BOOL:
      return kind::boolean;
    case dom::element_type::STRING:
      return kind::string;
    case dom::element_type::ARRAY:
      return kind::array;
    case dom::element_type::OBJECT:
      return kind::object;
    default:
      return kind::number;
  }
}

bool field::boolean() const {
  return read_as<bool>(value_->element, *this, "true or false");
}

std::string_view field::text() const {
  return read_as<std::string_view>(value_->element, *this, "a string");
}

double field::number(double least, double most) const {
  double value = 0;
  if (value_->element.get(value) != simdjson::SUCCESS || value < least || value > most) {
    reject(fmt::format("a number from {} to {}", least, most));
  }
  return value;
}

std::int64_t field::integer(std::int64_t least, std::int64_t most) const {
  const std::optional<std::int64_t> value = whole_number(value_->element);
  if (!value || *value < least || *value > most) {
    reject(fmt::format("an integer from {} to {}", least, most));
  }
  return *value;
}

std::uint64_t field::bits() const {
  if (const std::optional<std::int64_t> value = whole_number(value_->element)) {
    return static_cast<std::uint64_t>(*value);
  }
  return read_as<std::uint64_t>(value_->element, *this, "an integer that fits 64 bits");
}

std::optional<field> field::find(std::string_view name) const {
  if (is_empty_array(value_->element)) {
    return std::nullopt;
  }
  std::optional<dom::key_value_pair> found;
  for (const auto member : read_as<dom::object>(value_->element, *this, "an object")) {
    if (member.key == name) {
      found = member;
    }
  }
  if (!found || found->value.is_null()) {
    return std::nullopt;
  }
  return field({found->value, value_, found->key});
}

field field::require(std::string_view name) const {
  std::optional<field> found = find(name);
  if (!found) {
    const std::string missing = path_to(name);
    throw request_error(request_fault::invalid, missing, fmt::format("'{}' is required.", missing));
  }
  return std::move(*found);
}

void field::for_each_member(
    std::size_t most, const std::function<void(std::string_view, const field&)>& visit) const {
  if (is_empty_array(value_->element)) {
    return;
  }
  const auto members = read_as<dom::object>(value_->element, *this, "an object");
  check_count(*this, members.size(), most);
  for (const auto [key, value] : members) {
    if (!value.is_null()) {
      visit(key, field({value, value_, key}));
    }
  }
}

std::optional<field> field::first_item() const {
  const auto all = read_as<dom::array>(value_->element, *this, "an array");
  if (all.size() == 0) {
    return std::nullopt;
  }
  return field({*all.begin(), value_, std::size_t{0}});
}

std::vector<field> field::items(std::size_t most) const {
  const auto all = read_as<dom::array>(value_->element, *this, "an array");
  check_count(*this, all.size(), most);
  std::vector<field> result;
  for (const dom::element item : all) {
    result.push_back(field({item, value_, result.size()}));
  }
  return result;
}

std::vector<std::int32_t> field::ids() const {
  std::vector<std::int32_t> result;
  for (const dom::element item :
       read_as<dom::array>(value_->element, *this, "an array of token ids")) {
    const std::optional<std::int64_t> id = whole_number(item);
    if (!id || *id < 0 || *id > std::numeric_limits<std::int32_t>::max()) {
      field({item, value_, result.size()})
          .reject("a token id, from 0 to the end of the vocabulary");
    }
    result.push_back(static_cast<std::int32_t>(*id));
  }
  return result;
}

std::string field::dump() const {
  if (const std::optional<std::int64_t> value = whole_number(value_->element)) {
    return std::to_string(*value);
  }
  return simdjson::minify(value_->element);
}

void field::reject(std::string_view expected) const {
  const std::string subject = value_->parent ? fmt::format("'{}'", path()) : "The body";
  throw request_error(request_fault::invalid, path(),
                      fmt::format("{} must be {}, but is {}.", subject, expected, excerpt(dump())));
}

std::string field::path_to(std::string_view member) const {
  return value_->parent ? fmt::format("{}.{}", path(), member) : std::string(member);
}

document::document(std::string body) : parsed_(std::make_unique<parsed>()) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (body.starts_with(byte_order_mark)) {
    body.erase(0, byte_order_mark.size());
  }
  replace_lone_surrogates(body);
  // The parser counts the values inside the deepest container as a level of their own.
  simdjson::error_code error = parsed_->parser.allocate(body.size(), max_depth + 1);
  if (error == simdjson::SUCCESS) {
    error = parsed_->parser.parse(body).get(parsed_->root);
  }
  if (error != simdjson::SUCCESS) {
    throw request_error(request_fault::invalid, "", explain(error, body));
  }
  if (!parsed_->root.is_object()) {
    root().reject("a JSON object");
  }
}

document::~document() = default;

field document::root() const {
  return field({parsed_->root});
}

} // namespace troupe::transport::json
