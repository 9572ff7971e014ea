#include "engine/model/files/settings.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/model/files/mapped_file.hpp"
#include "engine/model/refusal.hpp"

namespace troupe::engine {
namespace {

using json = nlohmann::ordered_json;

constexpr std::size_t max_config_bytes = std::size_t{4} << 20U;
constexpr int max_nesting = 64;
/// Each is compared with those before it. Two tables of ImageNet-21k's labels still fit.
constexpr std::size_t max_keys = 50'000;

json parse_object(const mapped_file& file) {
  const std::string_view text = file.bytes();
  if (text.size() > max_config_bytes) {
    refuse_file(file.path(), fmt::format("the file has {} bytes, but a config may have at most {}",
                                         text.size(), max_config_bytes));
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    refuse_file(file.path(), "the file is in UTF-16; save it as UTF-8");
  }
  std::size_t keys = 0;
  const auto keep_limits = [&](int depth, json::parse_event_t event, const json&) {
    if (event == json::parse_event_t::key && ++keys > max_keys) {
      refuse_file(file.path(), fmt::format("the JSON has more than {} keys", max_keys));
    }
    if (depth > max_nesting) {
      refuse_file(file.path(), fmt::format("the JSON nests more than {} deep", max_nesting));
    }
    return true;
  };
  json root;
  try {
    root = json::parse(without_byte_order_mark(text), keep_limits);
  } catch (const json::exception& error) {
    // The library's text starts with its error code and may end with raw bytes of the file.
    std::string_view detail = error.what();
    detail.remove_prefix(detail.find(' ') + 1);
    refuse_file(file.path(), "this is not valid JSON: " +
                                 abridged(detail.substr(0, detail.find("; last read"))));
  }
  if (!root.is_object()) {
    refuse_file(file.path(), "the file must hold a JSON object");
  }
  return root;
}

} // namespace

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.starts_with(mark) ? text.substr(mark.size()) : text;
}

settings::settings(const std::filesystem::path& path) : path_(path) {
  const mapped_file file(path);
  identity_ = file.identity();
  object_ = std::make_shared<const json>(parse_object(file));
}

const json* settings::find(std::string_view key) const {
  const auto found = object_->find(std::string(key));
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

bool settings::mentions(std::string_view key) const {
  return object_->contains(std::string(key));
}

bool settings::is_set(std::string_view key) const {
  const json* value = find(key);
  if (value == nullptr) {
    return false;
  }
  if (value->is_boolean()) {
    return value->get<bool>();
  }
  if (value->is_number()) {
    return value->get<double>() != 0;
  }
  return value->is_string() ? !value->get_ref<const std::string&>().empty() : !value->empty();
}

bool settings::is_text(std::string_view key) const {
  const json* value = find(key);
  return value != nullptr && value->is_string();
}

std::vector<std::string> settings::keys() const {
  std::vector<std::string> names;
  for (const auto& field : object_->items()) {
    names.push_back(field.key());
  }
  return names;
}

std::optional<bool> settings::flag(std::string_view key) const {
  const json* value = find(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  if (!value->is_boolean()) {
    refuse(key, "it must be true or false");
  }
  return value->get<bool>();
}

std::optional<double> settings::number(std::string_view key) const {
  const json* value = find(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  if (!value->is_number() || std::abs(value->get<double>()) > std::numeric_limits<float>::max()) {
    refuse(key, "it must be a number that a 32-bit float can hold");
  }
  return value->get<double>();
}

std::optional<double> settings::positive(std::string_view key) const {
  const auto value = number(key);
  if (value && *value < std::numeric_limits<float>::min()) {
    refuse(key, "it must be above 0");
  }
  return value;
}

std::optional<std::uint32_t> settings::whole(std::string_view key, std::uint32_t least,
                                             std::uint32_t most) const {
  const json* value = find(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  const double amount = value->is_number() ? value->get<double>() : -1;
  if (amount < least || amount > most || amount != std::floor(amount)) {
    refuse(key, fmt::format("it must be a whole number from {} to {}", least, most));
  }
  return static_cast<std::uint32_t>(amount);
}

std::optional<std::string> settings::text(std::string_view key) const {
  const json* value = find(key);
  if (value == nullptr) {
    return std::nullopt;
  }
  if (!value->is_string()) {
    refuse(key, "it must be a string");
  }
  return value->get<std::string>();
}

std::vector<std::string> settings::texts(std::string_view key) const {
  const json* list = find(key);
  if (list == nullptr) {
    return {};
  }
  if (!list->is_array() || !std::ranges::all_of(*list, &json::is_string)) {
    refuse(key, "it must be a list of strings");
  }
  return list->get<std::vector<std::string>>();
}

std::vector<std::uint64_t> settings::indices(std::string_view key) const {
  const json* list = find(key);
  if (list == nullptr) {
    return {};
  }
  if (!list->is_array() || !std::ranges::all_of(*list, &json::is_number_unsigned)) {
    refuse(key, "it must be a list of whole numbers");
  }
  return list->get<std::vector<std::uint64_t>>();
}

bool settings::is_section(std::string_view key) const {
  const auto* value = find(key);
  return value != nullptr && value->is_object();
}

std::vector<double> settings::numbers(std::string_view key) const {
  std::vector<double> values;
  if (const auto* found = find(key)) {
    // A plain value iterates as a list of itself.
    for (const auto& item : *found) {
      if (!item.is_number()) {
        refuse(key, "it must be a list of numbers");
      }
      values.push_back(item.get<double>());
    }
  }
  return values;
}

settings settings::section(std::string_view key) const {
  const json* value = find(key);
  if (value != nullptr && !value->is_object()) {
    refuse(key, "it must be an object");
  }
  settings inner = *this;
  inner.prefix_ = fmt::format("{}{}.", prefix_, key);
  inner.object_ = value == nullptr ? std::make_shared<const json>(json::object())
                                   : std::shared_ptr<const json>(object_, value);
  return inner;
}

void settings::refuse(std::string_view key, std::string_view reason) const {
  const auto value = object_->find(std::string(key));
  refuse_file(path_,
              fmt::format("{}{} is {}, but {}", prefix_, abridged(key),
                          value == object_->end() ? "not set" : abridged(value->dump()), reason));
}

void settings::refuse_if_null(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (mentions(key) && find(key) == nullptr) {
      refuse(key, "it needs a value; give one, or remove the field to take the default");
    }
  }
}

void settings::refuse_if_set(std::initializer_list<std::string_view> keys,
                             std::string_view reason) const {
  for (const std::string_view key : keys) {
    if (is_set(key)) {
      refuse(key, reason);
    }
  }
}

} // namespace troupe::engine
