#include "transport/open_inference/sent_tensor.hpp"

#include <algorithm>
#include <cstring>

#include "engine/types/elements.hpp"
#include "transport/json/json_text.hpp"
#include "transport/open_inference/datatypes.hpp"
#include "transport/tensors/arrays.hpp"
#include "transport/tensors/python_json.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/table.hpp"

namespace troupe::transport::open_inference {
namespace {

using engine::element_type;
using tensors::counted;
using tensors::refuse;
using tensors::shown;
using tensors::value;
using tensors::value_kind;

/// A body of the largest size can fill no more. It also holds for a shape with a 0 in it, whose
/// other sizes no data vouch for.
constexpr std::uint64_t max_elements = 1UL << 24U;

std::optional<std::uint64_t> size_in(const value& number) {
  if (number.kind() != value_kind::number) {
    return std::nullopt;
  }
  const std::optional<tensors::whole_number> whole = tensors::whole_number_of(number.text());
  return whole && !whole->is_negative ? std::optional(whole->size) : std::nullopt;
}

} // namespace

sent_tensor::sent_tensor(const value& description, std::string_view& binary)
    : name_(description["name"].text()) {
  if (description["name"].kind() != value_kind::string) {
    refuse(R"(Each input must be an object with a "name", but one is {}.)", shown(description));
  }
  const std::optional<element_type> type = type_of_datatype(description["datatype"].text());
  if (!type) {
    refuse(R"({}: "datatype" is {}; use BOOL, INT8 to INT64, UINT8 to UINT64, FP16, FP32, FP64 or )"
           "BYTES.",
           subject(), shown(description["datatype"]));
  }
  type_ = *type;
  read_shape(description["shape"]);

  const value claimed = description["parameters"]["binary_data_size"];
  const value data = description["data"];
  if (claimed.is_null() == data.is_null()) {
    refuse(R"({} must have either "data" or the parameter "binary_data_size".)", subject());
  }
  if (claimed.is_null()) {
    take_json(data);
    return;
  }
  const std::optional<std::uint64_t> size = size_in(claimed);
  if (!size || *size > binary.size()) {
    refuse(R"({}: "binary_data_size" is {}, but the body has {} left after the JSON; check it and )"
           "Inference-Header-Content-Length.",
           subject(), shown(claimed), counted(binary.size(), "byte"));
  }
  if (type_ == element_type::bytes) {
    take_strings(binary.substr(0, *size));
  } else {
    take_numbers(binary.substr(0, *size));
  }
  binary.remove_prefix(*size);
}

element_type sent_tensor::natural_type() const {
  const auto is_text = [](const value& cell) { return json::is_utf8(cell.text()); };
  return type_ == element_type::bytes && std::ranges::all_of(cells_, is_text) ? element_type::text
                                                                              : type_;
}

std::span<const value> sent_tensor::cells() {
  if (numbers_ && cells_.empty()) {
    spell_numbers();
  }
  return cells_;
}

engine::tensor sent_tensor::read_as(const engine::field_spec& field) {
  engine::tensor result{.type = field.type, .shape = shape_};
  tensors::conform(result, field);
  if (numbers_ && field.type == type_) {
    result.numbers = *numbers_;
    return result;
  }
  std::size_t position = 0;
  for (const value& cell : cells()) {
    if (const std::optional<std::string> fault = tensors::append_cell(result, cell, {})) {
      refuse("{}, element {}: {}.", subject(), position, *fault);
    }
    ++position;
  }
  return result;
}

void sent_tensor::read_shape(const value& sizes) {
  if (!sizes.is_array() || sizes.items().size() > tensors::max_rank ||
      !std::ranges::all_of(sizes.items(),
                           [](const value& size) { return size_in(size).has_value(); })) {
    refuse(R"({}: "shape" must be a list of up to {} sizes from 0 up, but is {}.)", subject(),
           tensors::max_rank, shown(sizes));
  }
  shape_.reserve(sizes.items().size());
  std::uint64_t extent = 1;
  for (const value& size : sizes.items()) {
    shape_.push_back(*size_in(size));
    extent *= std::clamp<std::uint64_t>(shape_.back(), 1, max_elements + 1);
    if (extent > max_elements) {
      refuse("{}: the shape {} is over the limit of {} elements; send it in parts.", subject(),
             shown(sizes), max_elements);
    }
  }
  count_ = *engine::element_count(shape_);
}

void sent_tensor::take_json(const value& data) {
  if (!data.is_array()) {
    refuse(R"({}: "data" must be a list, but is {}.)", subject(), shown(data));
  }
  if (!data.items().empty() && data.items().front().is_array()) {
    flatten(data, shape_);
    return;
  }
  if (data.items().size() != count_) {
    refuse(R"({}: "data" has {}, but the shape {} calls for {}.)", subject(),
           counted(data.items().size(), "element"), engine::shape_text(shape_), count_);
  }
  cells_.reserve(count_);
  flatten(data, {&count_, 1});
}

void sent_tensor::flatten(const value& data, std::span<const std::uint64_t> shape) {
  if (shape.empty() ? !data.is_scalar() : !data.is_array() || data.items().size() != shape[0]) {
    refuse(R"({}: "data" must be flat or nested as the shape {}, but holds {}.)", subject(),
           engine::shape_text(shape_), shown(data));
  }
  if (shape.empty()) {
    // A string means what the same bytes would as binary data.
    const bool is_string = data.kind() == value_kind::string;
    cells_.push_back(is_string ? value(value_kind::field, data.text()) : data);
  }
  for (const value& item : data.items()) {
    flatten(item, shape.subspan(1));
  }
}

void sent_tensor::take_strings(std::string_view bytes) {
  std::uint32_t size = 0;
  while (cells_.size() < count_ && bytes.size() >= sizeof size) {
    std::memcpy(&size, bytes.data(), sizeof size);
    bytes.remove_prefix(sizeof size);
    if (size > bytes.size()) {
      refuse("{}, element {}: its length is {}, but the tensor has {} left.", subject(),
             cells_.size(), size, counted(bytes.size(), "byte"));
    }
    cells_.emplace_back(value_kind::field, bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
  if (cells_.size() != count_ || !bytes.empty()) {
    refuse(
        "{}: the shape {} calls for {}, but its bytes hold {}; each is a 4-byte length and then "
        "that many bytes.",
        subject(), engine::shape_text(shape_), counted(count_, "element"),
        cells_.size() == count_ ? "more" : std::to_string(cells_.size()));
  }
}

void sent_tensor::take_numbers(std::string_view bytes) {
  const std::uint64_t needed = count_ * engine::element_bytes(type_);
  if (bytes.size() != needed) {
    refuse(R"({}: "binary_data_size" is {}, but {} of the shape {} takes {}.)", subject(),
           bytes.size(), datatype_of(type_), engine::shape_text(shape_), counted(needed, "byte"));
  }
  if (type_ == element_type::boolean &&
      bytes.find_first_not_of(std::string_view("\0\1", 2)) != std::string_view::npos) {
    refuse("{}: each byte of BOOL must be 0 or 1.", subject());
  }
  numbers_ = bytes;
}

// Going through text is exact, and gives a binary number the checks and messages of any other.
void sent_tensor::spell_numbers() {
  tensors::check_table_size(count_, 1);
  const engine::tensor numbers{.type = type_, .numbers = std::string(*numbers_)};
  std::string word;
  for (std::size_t position = 0; position < count_; ++position) {
    word.clear();
    tensors::append_element(word, numbers, position);
    spelled_.insert(spelled_.end(), word.begin(), word.end());
    spelled_.push_back(' ');
  }
  const value_kind kind = type_ == element_type::boolean ? value_kind::boolean : value_kind::number;
  cells_.reserve(count_);
  for (std::string_view rest(spelled_.data(), spelled_.size()); !rest.empty();) {
    cells_.emplace_back(kind, rest.substr(0, rest.find(' ')));
    rest.remove_prefix(cells_.back().text().size() + 1);
  }
}

std::string sent_tensor::subject() const {
  return tensors::input_subject(name_);
}

} // namespace troupe::transport::open_inference
