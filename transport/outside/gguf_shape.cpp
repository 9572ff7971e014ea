#include "transport/outside/gguf_shape.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <string>

#include <fmt/core.h>

#include "engine/types/model_source.hpp"

namespace troupe::transport::outside {
namespace {

/// The metadata at the start of a file of version 2 or 3: pairs of a name and a typed value.
class gguf_reader {
public:
  explicit gguf_reader(const std::filesystem::path& file)
      : file_(file), input_(file, std::ios::binary) {
    if (!input_) {
      refuse("it cannot be opened");
    }
    longest_text_ = std::min<std::uint64_t>(std::filesystem::file_size(file), 64U << 20U);
    if (bytes(4) != "GGUF") {
      refuse("it does not begin with the letters GGUF");
    }
    if (const std::uint64_t version = number(4); version != 2 && version != 3) {
      refuse(fmt::format("its version is {}, and only 2 and 3 are known", version));
    }
    number(8);
    for (std::uint64_t pairs = number(8); pairs > 0; --pairs) {
      read_pair();
    }
  }

  /// One of the architecture's own. Of a list with a value for each layer, the largest.
  [[nodiscard]] std::uint64_t find(const std::string& name, std::uint64_t otherwise = 0) const {
    const auto found = numbers_.find(architecture_ + "." + name);
    return found != numbers_.end() ? found->second : otherwise;
  }

  /// The same for a count of layers, heads or their widths, three of which are multiplied.
  [[nodiscard]] std::uint64_t find_size(const std::string& name,
                                        std::uint64_t otherwise = 0) const {
    constexpr std::uint64_t largest = std::uint64_t{1} << 20U;
    const std::uint64_t size = find(name, otherwise);
    if (size > largest) {
      refuse(fmt::format("its {} is {}, and the limit is {}", name, size, largest));
    }
    return size;
  }

private:
  static constexpr std::uint64_t string_type = 8;
  static constexpr std::uint64_t list_type = 9;
  /// By type; 0 for the two above.
  static constexpr std::array<std::size_t, 13> type_bytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

  [[noreturn]] void refuse(std::string_view why) const {
    throw engine::model_error(fmt::format(
        "{} is no usable GGUF file: {}; download or convert it again", file_.string(), why));
  }

  std::string bytes(std::uint64_t count) {
    std::string text(count <= longest_text_ ? count : 0, '\0');
    if (count > longest_text_ || !input_.read(text.data(), std::ssize(text))) {
      refuse("its metadata is cut short");
    }
    return text;
  }

  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    bytes(size).copy(reinterpret_cast<char*>(&value), size);
    return value;
  }

  void read_pair() {
    const std::string name = bytes(number(8));
    std::uint64_t type = number(4);
    std::uint64_t count = 1;
    if (type == list_type) {
      type = number(4);
      count = number(8);
    }
    if (type >= type_bytes.size() || type == list_type) {
      refuse(fmt::format("its metadata has a value of the unknown type {}", type));
    }
    for (; count > 0; --count) {
      if (type != string_type) {
        std::uint64_t& largest = numbers_[name];
        largest = std::max(largest, number(type_bytes.at(type)));
      } else if (std::string text = bytes(number(8)); name == "general.architecture") {
        architecture_ = std::move(text);
      }
    }
  }

  std::filesystem::path file_;
  std::ifstream input_;
  std::uint64_t longest_text_ = 0;
  std::string architecture_;
  std::map<std::string, std::uint64_t> numbers_;
};

/// Parts are named as in `model-00001-of-00003.gguf`.
std::uint64_t bytes_of_all_parts(const std::filesystem::path& file) {
  const std::string name = file.filename();
  const std::size_t mark = name.rfind("-00001-of-");
  std::uint64_t total = std::filesystem::file_size(file);
  for (int part = 2; mark != std::string::npos; ++part) {
    std::error_code missing;
    const std::string next = std::string(name).replace(mark + 1, 5, fmt::format("{:05}", part));
    const std::uint64_t size = std::filesystem::file_size(file.parent_path() / next, missing);
    if (missing) {
      break;
    }
    total += size;
  }
  return total;
}

} // namespace

gguf_shape read_gguf_shape(const std::filesystem::path& file) {
  const gguf_reader metadata(file);
  const std::uint64_t heads = metadata.find_size("attention.head_count");
  const std::uint64_t head_size = heads > 0 ? metadata.find("embedding_length") / heads : 0;
  const std::uint64_t numbers_per_head = metadata.find_size("attention.key_length", head_size) +
                                         metadata.find_size("attention.value_length", head_size);
  return {.weight_bytes = bytes_of_all_parts(file),
          .context_tokens = metadata.find("context_length"),
          .kv_bytes_per_token = 2 * numbers_per_head * metadata.find_size("block_count") *
                                metadata.find_size("attention.head_count_kv", heads)};
}

} // namespace troupe::transport::outside
