#include "engine/completion/call_reader.hpp"

#include <nlohmann/json.hpp>

namespace troupe::engine {

call_reader::verdict call_reader::push(char byte) {
  if (is_in_string_) {
    keep(byte);
    const bool is_literal = std::exchange(is_escaped_, !is_escaped_ && byte == '\\');
    if (byte == '"' && !is_literal) {
      end_string();
    }
    return verdict::more;
  }
  is_in_string_ = byte == '"';
  depth_ += byte == '{' || byte == '[' ? 1 : 0;
  keep(byte);
  if (depth_ == 1 && (byte == ':' || byte == ',')) {
    is_in_value_ = byte == ':';
  } else if ((byte == '}' || byte == ']') && --depth_ == 0) {
    arguments_ += has_arguments_ ? "" : "{}";
    return verdict::over;
  }
  return verdict::more;
}

void call_reader::keep(char byte) {
  if (is_bare_ || (depth_ > 1 && is_at_arguments())) {
    arguments_ += byte;
    has_arguments_ = true;
  } else if (depth_ == 1 && is_in_string_) {
    literal_ += byte;
  }
}

void call_reader::end_string() {
  is_in_string_ = false;
  if (literal_.empty()) {
    return;
  }
  const auto parsed = nlohmann::json::parse(std::exchange(literal_, {}), nullptr, false);
  const std::string text = parsed.is_string() ? parsed.get<std::string>() : "";
  if (!is_in_value_) {
    key_ = text;
    is_odd_ = is_odd_ || !(is_at_arguments() || key_ == "name" || key_ == "type" || key_ == "id");
  } else if (key_ == "name" && name_.empty()) {
    name_ = text;
  } else if (is_at_arguments() && !text.empty()) {
    // Some models write their arguments as a string of JSON.
    arguments_ += text;
    has_arguments_ = true;
  }
}

bool call_reader::is_at_arguments() const {
  return key_ == "arguments" || key_ == "parameters";
}

} // namespace troupe::engine
