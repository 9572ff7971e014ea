#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/model/checkpoint.hpp"
#include "test/support/models.hpp"

namespace troupe::test {

/// A copy of a tiny model or adapter, to change or to damage.
class edited_model : public temporary_folder {
public:
  explicit edited_model(std::string_view name);

  /// Overwrites fields of the config with those of a JSON object.
  void set(std::string_view fields) const;
  void unset(const std::string& field) const;

  /// Adds or replaces a tensor in the single weights file.
  void put_tensor(const std::string& name, const std::string& type,
                  const std::vector<std::uint64_t>& shape, std::string_view bytes) const;
  /// The same, with one value throughout.
  void fill_tensor(const std::string& name, const std::vector<std::uint64_t>& shape,
                   float value) const;
  void remove_tensor(const std::string& name) const;

  [[nodiscard]] std::string read(std::string_view file) const;
  [[nodiscard]] engine::checkpoint open() const { return engine::open_checkpoint({path()}); }

private:
  std::string config_file_ = "config.json";
  std::string weights_file_ = "model.safetensors";
};

/// The bytes of a safetensors file.
std::string safetensors_file(std::string_view header, std::string_view data);

/// The message with which opening fails. The test fails unless it does, and in one line.
std::string refusal_of(const engine::model_source& source);

} // namespace troupe::test
