#include "engine/text/jinja/json_reader.hpp"

#include <unordered_map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace troupe::engine::jinja {
namespace {

/// Keys count too. Each takes some fifty times the memory of the shortest in its text.
constexpr std::size_t max_json_values = 1'000'000;

/// Of equal keys, Python keeps the first one's place and the last one's value.
dict to_dict(const list& keys_and_values) {
  dict fields;
  std::unordered_map<std::string_view, std::size_t> places;
  for (std::size_t index = 0; index < keys_and_values.size(); index += 2) {
    const value& key = keys_and_values[index];
    const auto place = places.emplace(key.text(), fields.size());
    if (place.second) {
      fields.emplace_back(key, value());
    }
    fields[place.first->second].second = keys_and_values[index + 1];
  }
  return fields;
}

class value_builder final : public nlohmann::json::json_sax_t {
public:
  [[nodiscard]] value result() const { return open_.front().front(); }

  bool null() override { return add(nullptr); }
  bool boolean(bool truth) override { return add(truth); }
  bool number_integer(std::int64_t number) override { return add(number); }
  bool number_unsigned(std::uint64_t number) override {
    return std::in_range<std::int64_t>(number) ? add(static_cast<std::int64_t>(number))
                                               : add(static_cast<double>(number));
  }
  bool number_float(double number, const std::string& /*text*/) override { return add(number); }
  bool string(std::string& text) override { return add(text); }
  bool key(std::string& text) override { return add(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return add(to_dict(close())); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_array() override { return add(close()); }

  bool parse_error(std::size_t offset, const std::string& /*token*/,
                   const nlohmann::json::exception& /*cause*/) override {
    throw error(fmt::format("it is not valid JSON at byte {}", offset));
  }

private:
  bool add(value item) {
    if (++values_ > max_json_values) {
      throw error(fmt::format("it has over {} values, which is the limit", max_json_values));
    }
    open_.back().push_back(std::move(item));
    return true;
  }

  bool open() {
    check_depth(open_.size(), max_nesting);
    open_.emplace_back();
    return true;
  }

  list close() {
    list items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  std::size_t values_ = 0;
  /// The items so far of each open array or object, after a list for the result.
  std::vector<list> open_ = std::vector<list>(1);
};

} // namespace

value read_json(std::string_view text) {
  value_builder builder;
  nlohmann::json::sax_parse(text, &builder);
  return builder.result();
}

} // namespace troupe::engine::jinja
