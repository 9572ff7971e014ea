#include <numeric>

#include <catch2/catch.hpp>

#include "engine/cpu/kernels/buffers.hpp"
#include "engine/cpu/kernels/packing.hpp"
#include "engine/cpu/kernels/selection.hpp"
#include "engine/types/model_source.hpp"
#include "test/engine/cpu/kernels/support.hpp"

namespace troupe::engine::cpu {
namespace {

constexpr std::size_t panels = 4;
constexpr std::size_t outputs = panels * panel_columns;

kernel_set each_multiplier() {
  std::vector<kernel_set> all = supported_kernels();
  all.push_back(emulated_amx_kernels());
  return GENERATE_COPY(from_range(all));
}

/// Random rows and a random matrix with a bias.
class problem {
public:
  problem(const kernel_set& kernels, quantization format, std::size_t rows, std::size_t groups)
      : kernels_(kernels),
        rows_(rows),
        inputs_(groups * group_size),
        weights_(random_values(outputs * inputs_, 1)),
        input_(random_values(rows * inputs_, 2)),
        matrix_{.format = format, .panels = panels, .groups = groups, .bias = bias_.data()},
        encoded_(buffer_.fit(format, rows, groups)) {
    matrix_.data = packed_.fit(matrix_.bytes());
    for (std::size_t column = 0; column < outputs; ++column) {
      pack_column({&weights_[column * inputs_], inputs_}, format, column % panel_columns,
                  packed_.data() + (column / panel_columns * matrix_.panel_bytes()));
    }
    kernels.encode({input_.data(), inputs_}, encoded_, {0, rows}, {0, groups});
  }

  void multiply(index_range rows, index_range slice, std::vector<float>& output,
                bool accumulate = false) const {
    const float_rows corner{&output[(rows.first * outputs) + (slice.first * panel_columns)],
                            outputs};
    kernels_.multiply({matrix_, slice, encoded_, rows, corner, accumulate});
  }

  [[nodiscard]] std::size_t rows() const { return rows_; }

  [[nodiscard]] std::vector<float> whole() const {
    std::vector<float> output(rows_ * outputs, poison);
    multiply({0, rows_}, {0, panels}, output);
    return output;
  }

  [[nodiscard]] std::vector<double> reference() const {
    std::vector<double> sums(rows_ * outputs);
    for (std::size_t index = 0; index < sums.size(); ++index) {
      const float* left = &input_[index / outputs * inputs_];
      const float* right = &weights_[index % outputs * inputs_];
      sums[index] = std::inner_product(left, left + inputs_, right, double{bias_[index % outputs]});
    }
    return sums;
  }

  [[nodiscard]] double worst_unpacking_error(std::size_t column) const {
    std::vector<float> unpacked(inputs_);
    unpack_column(matrix_, column, unpacked.data());
    const auto* first = &weights_[column * inputs_];
    return worst_error(unpacked, std::vector<double>(first, first + inputs_));
  }

private:
  kernel_set kernels_;
  std::size_t rows_;
  std::size_t inputs_;
  std::vector<float> weights_;
  std::vector<float> input_;
  std::vector<float> bias_ = random_values(outputs, 3);
  aligned_buffer<std::byte> packed_;
  activation_buffer buffer_;
  packed_matrix matrix_;
  activations encoded_;
};

void write_nothing(const product& /*work*/) {}

kernel_set broken_kernels() {
  kernel_set kernels = supported_kernels().back();
  kernels.name = "broken";
  kernels.multiply = write_nothing;
  return kernels;
}

TEST_CASE("products match plain sums") {
  const kernel_set kernels = each_multiplier();
  const auto format = GENERATE(quantization::none, quantization::int8);
  for (const std::size_t groups : {1, 3}) {
    // Rounding both sides to 1/254 leaves about 0.002 in each product, and the errors add in
    // squares.
    const double int8_bound = 0.01 * std::sqrt(static_cast<double>(groups * group_size));
    for (const std::size_t rows : {1, 5, 13, 33}) {
      CAPTURE(kernels.name, format, groups, rows);
      const problem work(kernels, format, rows, groups);
      CHECK(worst_error(work.whole(), work.reference()) <
            (format == quantization::int8 ? int8_bound : 1e-4));
    }
  }
}

TEST_CASE("a product's bits do not depend on how its rows and panels are divided") {
  const kernel_set kernels = each_multiplier();
  const auto format = GENERATE(quantization::none, quantization::int8);
  // Short and tall, and then long enough to be summed in three stretches.
  const auto [rows, groups] =
      GENERATE(table<std::size_t, std::size_t>({{35, 2}, {block_rows + 5, 1}, {13, 25}}));
  const problem work(kernels, format, rows, groups);
  const std::vector<float> whole = work.whole();
  for (const std::size_t height : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 17, 32}) {
    CAPTURE(kernels.name, format, height, work.rows());
    std::vector<float> pieces(whole.size(), poison);
    for (std::size_t first = 0; first < rows; first += height) {
      for (std::size_t panel = 0; panel < panels; ++panel) {
        work.multiply({first, std::min(height, rows - first)}, {panel, 1}, pieces);
      }
    }
    CHECK(same_bits(pieces, whole));
  }
}

TEST_CASE("one row has the same bits however many panels are read side by side") {
  const kernel_set kernels = each_multiplier();
  const auto format = GENERATE(quantization::none, quantization::int8);
  const problem work(kernels, format, 2, 3);
  const std::vector<float> whole = work.whole();
  for (std::size_t count = 1; count <= panels; ++count) {
    CAPTURE(kernels.name, format, count);
    std::vector<float> output = whole;
    std::fill_n(output.begin(), count * panel_columns, poison);
    work.multiply({0, 1}, {0, count}, output);
    CHECK(same_bits(output, whole));
  }
}

TEST_CASE("a product adds to its own outputs and touches no others") {
  const kernel_set kernels = each_multiplier();
  const auto format = GENERATE(quantization::none, quantization::int8);
  CAPTURE(kernels.name, format);
  const problem work(kernels, format, 9, 1);
  std::vector<float> expected = work.whole();
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const std::size_t row = index / outputs;
    const bool inside = row >= 2 && row < 7 && index % outputs / panel_columns == 1;
    expected[index] = inside ? expected[index] + 3 : 3;
  }
  std::vector<float> output(expected.size(), 3);
  work.multiply({2, 5}, {1, 1}, output, true);
  CHECK(same_bits(output, expected));
}

TEST_CASE("packed weights read back exactly in bf16, and within half a level in int8") {
  const kernel_set kernels = supported_kernels().back();
  const problem exact(kernels, quantization::none, 1, 3);
  const problem quantized(kernels, quantization::int8, 1, 3);
  for (const std::size_t column : {0, 31, 32, 63}) {
    CHECK(exact.worst_unpacking_error(column) == 0);
    CHECK(quantized.worst_unpacking_error(column) < 0.505 / int8_limit);
  }
}

TEST_CASE("every kernel set passes the start-up self-check") {
  const kernel_set kernels = each_multiplier();
  CAPTURE(kernels.name);
  CHECK(self_check(kernels).value_or("passed") == "passed");
}

TEST_CASE("kernels that fail the self-check are never used") {
  const std::vector<kernel_set> candidates{broken_kernels(), supported_kernels().back()};
  CHECK(choose_kernels(candidates, std::nullopt).name == "portable");
  CHECK_THROWS_WITH(choose_kernels(candidates, "broken"), Catch::Contains("failed their self"));
  CHECK_THROWS_AS(choose_kernels({broken_kernels()}, std::nullopt), model_error);
  CHECK_THROWS_WITH(choose_kernels(candidates, "sve"), Catch::Contains("only broken, portable"));
}

} // namespace
} // namespace troupe::engine::cpu
