#include "engine/media/resample.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

namespace troupe::engine {
namespace {

/// Leaves 32 bits room for a byte, a sign and a filter's overshoot.
constexpr int fraction_bits = 22;
constexpr std::int32_t one_half = 1 << (fraction_bits - 1);

double radius_of(resample_filter filter) {
  if (filter == resample_filter::bilinear) {
    return 1;
  }
  return filter == resample_filter::bicubic ? 2 : 3;
}

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

/// The cubic is Catmull-Rom's.
double weight_at(resample_filter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= radius_of(filter)) {
    return 0;
  }
  if (filter == resample_filter::bicubic) {
    return x < 1 ? (((1.5 * x) - 2.5) * x * x) + 1 : (((((-0.5 * x) + 2.5) * x) - 4) * x) + 2;
  }
  return filter == resample_filter::lanczos ? sinc(x) * sinc(x / 3) : 1 - x;
}

/// The inputs that make one output.
struct taps {
  std::size_t first = 0;
  std::vector<std::int32_t> weights;

  [[nodiscard]] std::size_t end() const { return first + weights.size(); }
};

struct axis {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  /// The outputs that are wanted.
  std::size_t first = 0;
  std::size_t count = 0;
};

// To shrink, the filter is stretched over as many inputs as an output covers.
std::vector<taps> taps_along(const axis& line, resample_filter filter) {
  const double step = static_cast<double>(line.inputs) / static_cast<double>(line.outputs);
  const double stretch = std::max(step, 1.0);
  const double reach = radius_of(filter) * stretch;
  const auto input_at = [&](double place) {
    return static_cast<std::size_t>(std::clamp(place + 0.5, 0.0, static_cast<double>(line.inputs)));
  };
  std::vector<taps> all(line.count);
  std::vector<double> exact;
  for (std::size_t index = 0; index < line.count; ++index) {
    const double center = (static_cast<double>(line.first + index) + 0.5) * step;
    all[index].first = input_at(center - reach);
    exact.clear();
    for (std::size_t input = all[index].first; input < input_at(center + reach); ++input) {
      exact.push_back(weight_at(filter, (static_cast<double>(input) + 0.5 - center) / stretch));
    }
    const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
    for (const double weight : exact) {
      all[index].weights.push_back(
          static_cast<std::int32_t>(std::lround(weight / total * (1 << fraction_bits))));
    }
  }
  return all;
}

std::uint8_t to_byte(std::int32_t sum) {
  return static_cast<std::uint8_t>(std::clamp(sum >> fraction_bits, 0, 255));
}

void filter_row(const std::uint8_t* source, std::span<const taps> columns, std::uint8_t* target) {
  for (const taps& column : columns) {
    std::array<std::int32_t, rgb_image::channels> sums{one_half, one_half, one_half};
    const std::uint8_t* pixel = source + (column.first * rgb_image::channels);
    for (const std::int32_t weight : column.weights) {
      for (std::int32_t& sum : sums) {
        sum += weight * *pixel++;
      }
    }
    target = std::ranges::transform(sums, target, to_byte).out;
  }
}

} // namespace

rgb_image resample(const rgb_image& source, extent size, const region& part,
                   resample_filter filter) {
  if (size == source.size) {
    return crop(source, part);
  }
  const auto columns =
      taps_along({source.size.width, size.width, part.left, part.size.width}, filter);
  const auto rows =
      taps_along({source.size.height, size.height, part.top, part.size.height}, filter);

  const std::size_t top = rows.front().first;
  rgb_image narrow({part.size.width, rows.back().end() - top});
  for (std::size_t y = 0; y < narrow.size.height; ++y) {
    filter_row(source.at(0, top + y), columns, narrow.at(0, y));
  }

  rgb_image result(part.size);
  std::vector<std::int32_t> sums(part.size.width * rgb_image::channels);
  for (std::size_t y = 0; y < rows.size(); ++y) {
    std::ranges::fill(sums, one_half);
    std::size_t input = rows[y].first - top;
    for (const std::int32_t weight : rows[y].weights) {
      std::ranges::transform(
          sums, std::span(narrow.at(0, input++), sums.size()), sums.begin(),
          [weight](std::int32_t sum, std::uint8_t value) { return sum + (weight * value); });
    }
    std::ranges::transform(sums, result.at(0, y), to_byte);
  }
  return result;
}

} // namespace troupe::engine
