#include "engine/cpu/weights/weights_name.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace troupe::engine::cpu {

std::string weights_name(const model_source& source) {
  const auto whole_path = [](const std::filesystem::path& folder) {
    return std::filesystem::weakly_canonical(folder).string();
  };
  const std::string folders =
      whole_path(source.folder) + '\0' + whole_path(source.adapter.value_or("/"));
  return fmt::format("{:016x}", XXH64(folders.data(), folders.size(), 0));
}

} // namespace troupe::engine::cpu
