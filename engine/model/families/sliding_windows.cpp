#include "engine/model/families/sliding_windows.hpp"

#include <limits>
#include <string>
#include <vector>

#include <fmt/core.h>

namespace troupe::engine {

std::optional<std::uint32_t> read_sliding_window(const settings& config) {
  if (!config.mentions("sliding_window")) {
    return 4096;
  }
  return config.whole("sliding_window", 1, std::numeric_limits<std::uint32_t>::max());
}

void place_windows(const settings& config, std::optional<std::uint32_t> window,
                   std::uint32_t first_layer, architecture& shape) {
  const std::vector<std::string> kinds = config.texts("layer_types");
  if (!kinds.empty() && kinds.size() != shape.layers.size()) {
    config.refuse("layer_types", fmt::format("the model has {} layers", shape.layers.size()));
  }
  for (const std::string& kind : kinds) {
    if (kind != "full_attention" && kind != "sliding_attention") {
      config.refuse("layer_types", "only full_attention and sliding_attention are supported");
    }
    if (kind == "sliding_attention" && !window) {
      config.refuse("layer_types", "the model has no sliding window");
    }
  }
  if (!window || *window >= shape.max_context) {
    return;
  }
  for (std::size_t index = 0; index < shape.layers.size(); ++index) {
    if (kinds.empty() ? index >= first_layer : kinds[index] == "sliding_attention") {
      shape.layers[index].sliding_window = window;
    }
  }
}

} // namespace troupe::engine
