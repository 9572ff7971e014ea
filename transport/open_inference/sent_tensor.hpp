#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/signature.hpp"
#include "transport/tensors/value.hpp"

namespace troupe::transport::open_inference {

/// One of a request's `inputs`, as JSON or as bytes. Its request must outlive it. All of its calls
/// throw `engine::request_error`.
class sent_tensor {
public:
  /// Takes its bytes, if it has any, from the start of `binary`. Checks that the data fill the
  /// shape before it allocates by it.
  sent_tensor(const tensors::value& description, std::string_view& binary);

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] const std::vector<std::uint64_t>& shape() const { return shape_; }

  /// As it was sent, with `BYTES` as text if they all are.
  [[nodiscard]] engine::element_type natural_type() const;

  /// Its elements in order. They live as long as it does.
  std::span<const tensors::value> cells();

  engine::tensor read_as(const engine::field_spec& field);

private:
  void read_shape(const tensors::value& sizes);
  void take_json(const tensors::value& data);
  void flatten(const tensors::value& data, std::span<const std::uint64_t> shape);
  void take_strings(std::string_view bytes);
  void take_numbers(std::string_view bytes);
  void spell_numbers();
  [[nodiscard]] std::string subject() const;

  std::string_view name_;
  engine::element_type type_ = engine::element_type::bytes;
  std::vector<std::uint64_t> shape_;
  std::uint64_t count_ = 0;
  /// Present: it came as binary numbers, and `cells_` is filled only when a model needs another
  /// type.
  std::optional<std::string_view> numbers_;
  std::vector<tensors::value> cells_;
  /// Unlike a string, it keeps its place when it is moved.
  std::vector<char> spelled_;
};

} // namespace troupe::transport::open_inference
