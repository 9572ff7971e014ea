#include "test/engine/model/support/edited_model.hpp"

#include <cstring>
#include <sstream>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

namespace troupe::test {
namespace {

using nlohmann::json;

struct unpacked_weights {
  json header;
  std::string data;
};

/// With the tensor `name` taken out, and those after it moved up.
unpacked_weights unpack_without(const std::string& file, const std::string& name) {
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof length);
  const json header = json::parse(file.substr(sizeof length, length));
  unpacked_weights kept;
  for (const auto& entry : header.items()) {
    if (entry.key() != name && entry.key() != "__metadata__") {
      const std::size_t begin = entry.value()["data_offsets"][0];
      const std::size_t end = entry.value()["data_offsets"][1];
      kept.header[entry.key()] = entry.value();
      kept.header[entry.key()]["data_offsets"] = {kept.data.size(), kept.data.size() + end - begin};
      kept.data += file.substr(sizeof length + length + begin, end - begin);
    }
  }
  return kept;
}

} // namespace

edited_model::edited_model(std::string_view name) {
  std::filesystem::copy(tiny_model(name), path());
  if (!exists(path() / config_file_)) {
    config_file_ = "adapter_config.json";
    weights_file_ = "adapter_model.safetensors";
  }
}

void edited_model::set(std::string_view fields) const {
  json config = json::parse(read(config_file_));
  config.update(json::parse(fields));
  write(config_file_, config.dump(2));
}

void edited_model::unset(const std::string& field) const {
  json config = json::parse(read(config_file_));
  REQUIRE(config.erase(field) == 1);
  write(config_file_, config.dump(2));
}

void edited_model::put_tensor(const std::string& name, const std::string& type,
                              const std::vector<std::uint64_t>& shape,
                              std::string_view bytes) const {
  auto [header, data] = unpack_without(read(weights_file_), name);
  header[name] = {{"dtype", type},
                  {"shape", shape},
                  {"data_offsets", {data.size(), data.size() + bytes.size()}}};
  data += bytes;
  write(weights_file_, safetensors_file(header.dump(), data));
}

void edited_model::fill_tensor(const std::string& name, const std::vector<std::uint64_t>& shape,
                               float value) const {
  std::size_t count = 1;
  for (const std::uint64_t size : shape) {
    count *= size;
  }
  const std::vector<float> values(count, value);
  put_tensor(name, "F32", shape,
             {reinterpret_cast<const char*>(values.data()), count * sizeof value});
}

void edited_model::remove_tensor(const std::string& name) const {
  const auto [header, data] = unpack_without(read(weights_file_), name);
  write(weights_file_, safetensors_file(header.dump(), data));
}

std::string edited_model::read(std::string_view file) const {
  std::ostringstream bytes;
  bytes << std::ifstream(path() / file, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string safetensors_file(std::string_view header, std::string_view data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length)
      .append(header)
      .append(data);
}

std::string refusal_of(const engine::model_source& source) {
  try {
    engine::open_checkpoint(source);
  } catch (const engine::model_error& error) {
    std::string message = error.what();
    CHECK(message.find_first_of("\r\n") == std::string::npos);
    CHECK(message.size() < 600);
    return message;
  }
  FAIL("the model opened");
  return {};
}

} // namespace troupe::test
