#include "engine/model/files/row_readers.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "engine/types/invariant.hpp"

namespace troupe::engine {
namespace {

float widen_bf16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

/// Has no branch, so that it vectorizes, and computes with no subnormal float, since a thread may
/// be set to flush those to zero.
float widen_f16(std::uint16_t bits) {
  constexpr std::uint32_t exponent_shift = (127U - 15U) << 23U;
  const std::uint32_t magnitude = bits & 0x7FFFU;
  const std::uint32_t if_subnormal = 0U - static_cast<std::uint32_t>(magnitude < 0x0400U);
  const std::uint32_t if_not_finite = 0U - static_cast<std::uint32_t>(magnitude >= 0x7C00U);
  const std::uint32_t normal =
      (magnitude << 13U) + exponent_shift + (if_not_finite & exponent_shift);
  const auto subnormal = std::bit_cast<std::uint32_t>(
      static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F);
  const std::uint32_t sign = (bits & 0x8000U) << 16U;
  return std::bit_cast<float>(sign | (subnormal & if_subnormal) | (normal & ~if_subnormal));
}

/// At -O2 the compiler vectorizes only loops of a fixed length over memory that cannot overlap.
template <float (*Widen)(std::uint16_t)>
void widen_halves(const char* __restrict source, float* __restrict out, std::size_t count) {
  constexpr std::size_t run = 16;
  const auto widen_at = [&](std::size_t index) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, source + index * sizeof bits, sizeof bits);
    out[index] = Widen(bits);
  };
  const std::size_t in_runs = count / run * run;
  for (std::size_t index = 0; index < in_runs; ++index) {
    widen_at(index);
  }
  for (std::size_t index = in_runs; index < count; ++index) {
    widen_at(index);
  }
}

/// The elements of a stored tensor, by flat index.
class elements {
public:
  elements(const stored_tensor& stored, std::uint64_t count)
      : file_(stored.file),
        start_(stored.bytes.data()),
        type_(stored.type.value_or(stored_type::f32)) {
    invariant(stored.type && stored.bytes.size() == count * stored_bytes(type_),
              "a tensor's type and shape are checked before it is read");
  }

  void read(std::size_t first, std::span<float> out) const {
    switch (type_) {
      case stored_type::bf16:
        widen_halves<widen_bf16>(address(first), out.data(), out.size());
        break;
      case stored_type::f16:
        widen_halves<widen_f16>(address(first), out.data(), out.size());
        break;
      case stored_type::f32:
        std::memcpy(out.data(), address(first), out.size_bytes());
        break;
    }
  }

  [[nodiscard]] const char* address(std::size_t index) const {
    return start_ + index * stored_bytes(type_);
  }

private:
  std::shared_ptr<const mapped_file> file_;
  const char* start_;
  stored_type type_;
};

/// Neighbouring rows of a transposed tensor. They share their cache lines in the file, so gathering
/// them together costs little more than gathering one.
class row_panel {
public:
  static constexpr std::uint32_t height = 32;

  struct origin {
    std::uint64_t tensor_number = 0;
    std::uint32_t first_row = 0;

    bool operator==(const origin&) const = default;
  };

  void load(origin wanted, const elements& source, std::size_t rows, std::size_t columns) {
    if (loaded_ == wanted) {
      return;
    }
    // The padding keeps the rows of a power-of-two width out of each other's cache sets.
    stride_ = columns + 16;
    values_.resize(height * stride_);
    std::array<float, height> column_part{};
    const std::size_t count = std::min<std::size_t>(height, rows - wanted.first_row);
    for (std::size_t column = 0; column < columns; ++column) {
      const std::size_t ahead = std::min(column + 16, columns - 1) * rows + wanted.first_row;
      __builtin_prefetch(source.address(ahead));
      __builtin_prefetch(source.address(ahead + count / 2));
      __builtin_prefetch(source.address(ahead + count - 1));
      source.read(column * rows + wanted.first_row, std::span(column_part).first(count));
#pragma GCC unroll 8
      for (std::size_t row = 0; row < height; ++row) {
        values_[row * stride_ + column] = column_part[row];
      }
    }
    loaded_ = wanted;
  }

  void copy_row(std::uint32_t row, std::span<float> out) const {
    std::memcpy(out.data(), &values_[(row % height) * stride_], out.size_bytes());
  }

private:
  std::optional<origin> loaded_;
  std::size_t stride_ = 0;
  std::vector<float> values_;
};

} // namespace

weight_tensor read_as_stored(const stored_tensor& stored, std::uint32_t rows,
                             std::uint32_t columns) {
  const elements source(stored, std::uint64_t{rows} * columns);
  return {rows, columns, [=](std::uint32_t row, std::span<float> out) {
            invariant(row < rows && out.size() == columns, "a row is read whole and in range");
            source.read(std::size_t{row} * columns, out);
          }};
}

weight_tensor read_transposed(const stored_tensor& stored, std::uint32_t rows,
                              std::uint32_t columns) {
  // An address would not name the tensor: another file may later be mapped there.
  static std::atomic<std::uint64_t> tensors_made = 0;
  const std::uint64_t number = tensors_made++;
  const elements source(stored, std::uint64_t{rows} * columns);
  return {rows, columns, [=](std::uint32_t row, std::span<float> out) {
            invariant(row < rows && out.size() == columns, "a row is read whole and in range");
            thread_local row_panel panel;
            panel.load({number, row - row % row_panel::height}, source, rows, columns);
            panel.copy_row(row, out);
          }};
}

std::vector<float> read_all_rows(const weight_tensor& matrix) {
  std::vector<float> values(std::size_t{matrix.rows} * matrix.columns);
  for (std::uint32_t row = 0; row < matrix.rows; ++row) {
    matrix.read_row(row,
                    std::span(values).subspan(std::size_t{row} * matrix.columns, matrix.columns));
  }
  return values;
}

weight_tensor slice_rows(weight_tensor whole, std::uint32_t first, std::uint32_t rows) {
  return {rows, whole.columns,
          [first, read_row = std::move(whole.read_row)](std::uint32_t row, std::span<float> out) {
            read_row(first + row, out);
          }};
}

weight_tensor slice_vector(weight_tensor whole, std::uint32_t first, std::uint32_t size) {
  return {1, size, [first, whole = std::move(whole)](std::uint32_t row, std::span<float> out) {
            std::vector<float> values(whole.columns);
            whole.read_row(row, values);
            std::ranges::copy(std::span(values).subspan(first, out.size()), out.begin());
          }};
}

} // namespace troupe::engine
