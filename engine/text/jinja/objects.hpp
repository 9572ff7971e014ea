#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/text/jinja/value.hpp"

namespace troupe::engine::jinja {

/// Owns the objects of one rendering.
class object_pool {
public:
  template <class Object, class... Parameters>
  Object* make(Parameters&&... given) {
    // About the bytes of an object, in steps, since none is freed before the end.
    spend(4);
    auto made = std::make_unique<Object>(std::forward<Parameters>(given)...);
    Object* result = made.get();
    objects_.push_back(std::move(made));
    return result;
  }

private:
  std::vector<std::unique_ptr<object>> objects_;
};

class function_object final : public object {
public:
  explicit function_object(std::function<value(const arguments&)> body) : body_(std::move(body)) {}

  [[nodiscard]] bool is_callable() const override { return true; }
  [[nodiscard]] value call(const arguments& given) const override { return body_(given); }

private:
  std::function<value(const arguments&)> body_;
};

/// The variable `loop`.
class loop_object final : public object {
public:
  loop_object(value items, object_pool& pool) : items_(std::move(items)), pool_(pool) {}

  void advance() { ++index_; }
  [[nodiscard]] value attribute(std::string_view name) const override;

private:
  value items_;
  object_pool& pool_;
  std::int64_t index_ = 0;
};

/// The functions that every template can call.
dict global_functions(object_pool& pool, std::chrono::system_clock::time_point now);

} // namespace troupe::engine::jinja
