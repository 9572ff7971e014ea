#include "engine/text/jinja/objects.hpp"

#include <ctime>

#include <fmt/core.h>

#include "engine/text/jinja/operators.hpp"
#include "engine/text/jinja/printing.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine::jinja {
namespace {

class namespace_object final : public object {
public:
  explicit namespace_object(dict fields) : fields_(std::move(fields)) {}

  [[nodiscard]] value attribute(std::string_view name) const override {
    const value* found = find_named(fields_, name);
    return found == nullptr ? value() : *found;
  }

  void set_attribute(const value& name, const value& content) override {
    assign(fields_, name, content);
  }

private:
  dict fields_;
};

/// Python's `dict(...)`.
dict collect_fields(const arguments& given) {
  dict fields;
  for (const value& source : given.positional) {
    const value entries = source.is_dict() ? value(pairs(source.fields())) : iterate(source);
    for (const value& pair : entries.items()) {
      assign(fields, subscript(pair, std::int64_t{0}), subscript(pair, std::int64_t{1}));
    }
  }
  for (const auto& field : given.named) {
    assign(fields, field.first, field.second);
  }
  spend(2 * fields.size());
  return fields;
}

value range(const arguments& given) {
  // The limit of Jinja's sandbox.
  constexpr std::size_t max_items = 100'000;
  const bool has_start = given.positional.size() > 1;
  const std::int64_t stop = given.get(has_start ? 1 : 0, "stop").integer();
  const std::int64_t step = given.get(2, "step", std::int64_t{1}).integer();
  if (step == 0) {
    throw error("a range's step cannot be 0");
  }
  list items;
  for (std::int64_t item = has_start ? given.get(0, "start").integer() : 0;
       step > 0 ? item < stop : item > stop; item = add(item, step).integer()) {
    if (items.size() == max_items) {
      throw error(fmt::format("a range has more than the limit of {} items", max_items));
    }
    items.emplace_back(item);
  }
  return items;
}

std::string format_time(const std::string& layout, std::chrono::system_clock::time_point now) {
  constexpr std::size_t max_bytes = 4096;
  spend_on_text(max_bytes + layout.size());
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm local{};
  localtime_r(&seconds, &local);
  std::string text(max_bytes, '\0');
  text.resize(std::strftime(text.data(), text.size(), layout.c_str(), &local));
  if (unicode::find_invalid(text)) {
    throw error("strftime_now gives text that is not UTF-8");
  }
  return text;
}

} // namespace

value loop_object::attribute(std::string_view name) const {
  const std::int64_t size = length(items_);
  if (name == "index" || name == "index0") {
    return index_ + (name == "index" ? 1 : 0);
  }
  if (name == "revindex" || name == "revindex0") {
    return size - index_ - (name == "revindex" ? 0 : 1);
  }
  if (name == "first" || name == "last") {
    return index_ == (name == "first" ? 0 : size - 1);
  }
  if (name == "length") {
    return size;
  }
  if (name == "previtem" && index_ > 0) {
    return subscript(items_, index_ - 1);
  }
  if (name == "nextitem") {
    return subscript(items_, index_ + 1);
  }
  if (name == "cycle") {
    return pool_.make<function_object>([index = index_](const arguments& given) {
      const value choices = given.positional;
      return subscript(choices, remainder(index, length(choices)));
    });
  }
  return {};
}

dict global_functions(object_pool& pool, std::chrono::system_clock::time_point now) {
  dict functions;
  const auto define = [&](const char* name, std::function<value(const arguments&)> body) {
    functions.emplace_back(name, pool.make<function_object>(std::move(body)));
  };
  define("range", range);
  define("dict", collect_fields);
  define("namespace", [&pool](const arguments& given) {
    return pool.make<namespace_object>(collect_fields(given));
  });
  define("raise_exception",
         [](const arguments& given) -> value { throw refusal(to_text(given.get(0, "message"))); });
  define("strftime_now",
         [now](const arguments& given) { return format_time(given.get(0, "format").text(), now); });
  return functions;
}

} // namespace troupe::engine::jinja
