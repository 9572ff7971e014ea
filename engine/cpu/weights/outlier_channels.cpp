#include "engine/cpu/weights/outlier_channels.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace troupe::engine::cpu {

std::vector<outlier_channel> find_outlier_channels(const norm_weights& final_norm,
                                                   const weight_tensor& output) {
  constexpr float times_the_median = 8;
  std::vector<float> row(output.columns);
  final_norm.scale.read_row(0, row);
  const auto gain = [&](std::size_t index) {
    return std::isnan(row[index]) ? 0 : std::abs(row[index]);
  };
  std::vector<std::size_t> by_gain(row.size());
  std::iota(by_gain.begin(), by_gain.end(), 0);
  std::ranges::stable_sort(by_gain, std::greater{}, gain);
  const float threshold = times_the_median * gain(by_gain[by_gain.size() / 2]);

  std::vector<outlier_channel> channels;
  for (const std::size_t index : by_gain) {
    if (gain(index) > threshold && channels.size() < max_outlier_channels) {
      channels.push_back({index, std::vector<float>(output.rows)});
    }
  }
  for (std::size_t token = 0; token < output.rows && !channels.empty(); ++token) {
    output.read_row(token, row);
    for (outlier_channel& channel : channels) {
      channel.weights[token] = row[channel.index];
    }
  }
  return channels;
}

} // namespace troupe::engine::cpu
