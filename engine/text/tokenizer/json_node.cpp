#include "engine/text/tokenizer/json_node.hpp"

#include <bit>
#include <string>
#include <utility>

#include <fmt/core.h>
#include <simdjson.h>

#include "engine/model/refusal.hpp"
#include "engine/text/text_file.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {

using simdjson::dom::element;

template <class Wanted>
Wanted json_node::as(std::string_view expected) const {
  Wanted result{};
  if (std::bit_cast<element>(element_).get(result) != simdjson::SUCCESS) {
    throw model_error(fmt::format("expected {} in \"{}\"", expected, field_));
  }
  return result;
}

void json_node::read(const std::filesystem::path& file, const std::function<void(json_node)>& use) {
  parse(read_text_file(file, simdjson::SIMDJSON_PADDING), file, use);
}

void json_node::parse(std::string text, const std::filesystem::path& file,
                      const std::function<void(json_node)>& use) {
  simdjson::dom::document document;
  element root;
  // The text and the parser's index are gone before the tables are built, which lowers the peak.
  const auto error = [&] {
    const std::string consumed = std::move(text);
    simdjson::dom::parser parser;
    return parser.parse_into_document(document, consumed).get(root);
  }();
  if (error != simdjson::SUCCESS) {
    throw model_error(fmt::format("{} is not valid JSON; download it again ({})", file.string(),
                                  simdjson::error_message(error)));
  }
  try {
    use(json_node(std::bit_cast<element_bytes>(root), "the top level"));
  } catch (const model_error& refusal) {
    refuse_file(file, refusal.what());
  }
}

std::optional<json_node> json_node::find(std::string_view key) const {
  for (const auto field : as<simdjson::dom::object>("an object")) {
    if (field.key == key && !field.value.is_null()) {
      return json_node(std::bit_cast<element_bytes>(field.value), field.key);
    }
  }
  return std::nullopt;
}

json_node json_node::at(std::string_view key) const {
  if (const auto found = find(key)) {
    return *found;
  }
  throw model_error(fmt::format("\"{}\" is missing from \"{}\"", key, field_));
}

bool json_node::flag(std::string_view key, bool otherwise) const {
  const auto found = find(key);
  return found ? found->as<bool>("true or false") : otherwise;
}

json_node json_node::item(std::size_t position) const {
  element found;
  if (as<simdjson::dom::array>("an array").at(position).get(found) != simdjson::SUCCESS) {
    throw model_error(fmt::format("expected {} items in \"{}\"", position + 1, field_));
  }
  return {std::bit_cast<element_bytes>(found), field_};
}

bool json_node::is_text() const {
  return std::bit_cast<element>(element_).is_string();
}

std::string_view json_node::text() const {
  return as<std::string_view>("a string");
}

double json_node::number() const {
  return as<double>("a number");
}

token_id json_node::token() const {
  // Tables are indexed by id, so one wild id must not cost gigabytes.
  constexpr std::uint64_t max_id = (std::uint64_t{1} << 22U) - 1;
  const auto id = as<std::uint64_t>("a token id");
  if (id > max_id) {
    throw model_error(
        fmt::format("\"{}\" has token id {}, and the limit is {}", field_, id, max_id));
  }
  return static_cast<token_id>(id);
}

void json_node::each_item(const std::function<void(json_node)>& use) const {
  for (const element item : as<simdjson::dom::array>("an array")) {
    use(json_node(std::bit_cast<element_bytes>(item), field_));
  }
}

void json_node::each_field(const std::function<void(std::string_view, json_node)>& use) const {
  for (const auto field : as<simdjson::dom::object>("an object")) {
    use(field.key, json_node(std::bit_cast<element_bytes>(field.value), field_));
  }
}

void json_node::refuse(std::string_view part, std::string_view kind, std::string_view handled) {
  throw model_error(
      fmt::format("{} \"{}\" is not supported (supported: {})", part, abridged(kind), handled));
}

} // namespace troupe::engine
