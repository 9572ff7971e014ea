#include "transport/tensors/json_tree.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <memory_resource>
#include <utility>
#include <vector>

#include "transport/json/json_field.hpp"
#include "transport/tensors/numerals.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::tensors {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::string_view json_blanks = " \t\r\n";
/// A builder that has grown for a larger body is let go.
constexpr std::size_t max_spare_bytes = 256UL << 10U;

std::string_view syntax_advice(simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8; send it in UTF-8, or name its charset in Content-Type";
    case simdjson::UNESCAPED_CHARS:
      return "a string holds a raw line break or control character, which must be escaped";
    case simdjson::UNCLOSED_STRING:
      return "a string has no closing quote";
    case simdjson::STRING_ERROR:
      return "a string has a backslash that starts no escape, or half a surrogate pair";
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      return "it does not end with the bracket that closes it";
    default:
      return "a comma, colon, bracket or double quote is missing or out of place";
  }
}

std::string_view token_advice(std::string_view token) {
  if (token.empty() || token.find_first_of(",:]}") == 0) {
    return "a value is missing, or a comma is one too many";
  }
  if (token.find_first_of("+-.0123456789") == 0) {
    return R"(a number is malformed; write 0.5 or 7, or "007" for text)";
  }
  return "text needs double quotes, and the other words are true, false and null";
}

} // namespace

class json_tree::builder {
public:
  /// `body` is followed by simdjson's padding.
  value read(std::string_view body) {
    body_ = body;
    arena_.release();
    ondemand::document document;
    const simdjson::error_code error =
        parser_.iterate(body.data(), body.size(), body.size() + simdjson::SIMDJSON_PADDING)
            .get(document);
    if (error != simdjson::SUCCESS) {
      refuse("The body is not valid JSON: {}.", syntax_advice(error));
    }
    const char* place = nullptr;
    try {
      const value root = body[body.find_first_not_of(json_blanks)] == '{'
                             ? read_object(document.get_object(), 1)
                             : read_array(document.get_array(), 1);
      if (document.current_location().get(place) == simdjson::SUCCESS) {
        refuse_at(place, "more follows its end; send one object, not JSON Lines");
      }
      return root;
    } catch (const simdjson::simdjson_error& fault) {
      if (fault.error() == simdjson::INCOMPLETE_ARRAY_OR_OBJECT ||
          document.current_location().get(place) != simdjson::SUCCESS) {
        place = body.data() + body.size();
      }
      refuse_at(place, syntax_advice(fault.error()));
    }
  }

private:
  value read_value(ondemand::value source, std::size_t depth) {
    std::string_view token = source.raw_json_token();
    if (token.starts_with('"')) {
      return {value_kind::string, source.get_string().value()};
    }
    if (token.starts_with('[') || token.starts_with('{')) {
      if (depth == json::max_depth) {
        refuse("The body's JSON nests deeper than the limit of {} levels.", json::max_depth);
      }
      return token.starts_with('[') ? read_array(source.get_array(), depth + 1)
                                    : read_object(source.get_object(), depth + 1);
    }
    token = token.substr(0, token.find_last_not_of(json_blanks) + 1);
    if (is_json_number(token) || token == "NaN" || token == "Infinity" || token == "-Infinity") {
      return {value_kind::number, token};
    }
    if (token == "true" || token == "false") {
      return {value_kind::boolean, token};
    }
    if (token != "null") {
      refuse_at(token.begin(), token_advice(token));
    }
    return {};
  }

  value read_array(ondemand::array source, std::size_t depth) {
    const std::size_t first = open_items_.size();
    for (auto item : source) {
      open_items_.push_back(read_value(item.value(), depth));
    }
    return value(close(open_items_, first));
  }

  value read_object(ondemand::object source, std::size_t depth) {
    const std::size_t first = open_members_.size();
    for (auto field : source) {
      const std::string_view name = field.unescaped_key();
      open_members_.push_back({name, read_value(field.value().value(), depth)});
    }
    return value(close(open_members_, first));
  }

  template <class Part>
  std::span<const Part> close(std::vector<Part>& open, std::size_t first) {
    const std::size_t count = open.size() - first;
    Part* parts = std::pmr::polymorphic_allocator<Part>(&arena_).allocate(count);
    std::uninitialized_copy(open.begin() + first, open.end(), parts);
    open.resize(first);
    return {parts, count};
  }

  [[noreturn]] void refuse_at(const char* place, std::string_view advice) const {
    const std::string_view before = body_.substr(0, place - body_.data());
    const std::string_view rest = body_.substr(before.size());
    refuse("The body is not valid JSON on line {}, at {}: {}.",
           std::ranges::count(before, '\n') + 1,
           rest.empty() ? "its end" : shown(rest.substr(0, rest.find_first_of("\r\n"))), advice);
  }

  ondemand::parser parser_;
  std::string_view body_;
  /// The parts so far of every container that has not ended, the innermost last.
  std::vector<value> open_items_;
  std::vector<member> open_members_;
  std::array<std::byte, 8UL << 10U> first_block_{};
  std::pmr::monotonic_buffer_resource arena_{first_block_.data(), first_block_.size()};
};

std::unique_ptr<json_tree::builder>& json_tree::spare_builder() {
  thread_local std::unique_ptr<builder> spare;
  return spare;
}

json_tree::json_tree(std::string body) : body_(std::move(body)) {
  const std::size_t size = body_.size();
  body_.append(simdjson::SIMDJSON_PADDING, ' ');
  const std::string_view text = without_byte_order_mark({body_.data(), size});
  const std::size_t start = text.find_first_not_of(json_blanks);
  if (start == std::string_view::npos) {
    refuse("The body is empty; send a JSON object.");
  }
  if (text.substr(0, 2).find('\0') != std::string_view::npos) {
    refuse("The body looks like UTF-16; send it in UTF-8, or name its charset in Content-Type.");
  }
  if (text[start] != '{' && text[start] != '[') {
    refuse("The body must be a JSON object, but starts {}; check it and its Content-Type.",
           shown(text.substr(start)));
  }
  builder_ = spare_builder() ? std::move(spare_builder()) : std::make_unique<builder>();
  root_ = builder_->read(text);
}

json_tree::~json_tree() {
  if (body_.size() <= max_spare_bytes) {
    spare_builder() = std::move(builder_);
  }
}

} // namespace troupe::transport::tensors
