#include "transport/formats/onnx_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <utility>

#include "engine/types/model_source.hpp"

namespace troupe::transport {
namespace {

/// The messages of onnx.proto that lead to a tensor's `external_data`.
enum class proto : std::uint8_t { model, function, graph, node, attribute, sparse, tensor, entry };

struct nesting {
  proto outer;
  std::uint64_t field;
  proto inner;
};

constexpr auto nestings = std::to_array<nesting>({
    {proto::model, 7, proto::graph},
    {proto::model, 25, proto::function},
    {proto::function, 7, proto::node},
    {proto::graph, 1, proto::node},
    {proto::graph, 5, proto::tensor},
    {proto::graph, 15, proto::sparse},
    {proto::node, 5, proto::attribute},
    {proto::attribute, 5, proto::tensor},
    {proto::attribute, 6, proto::graph},
    {proto::attribute, 10, proto::tensor},
    {proto::attribute, 11, proto::graph},
    {proto::attribute, 22, proto::sparse},
    {proto::attribute, 23, proto::sparse},
    {proto::sparse, 1, proto::tensor},
    {proto::sparse, 2, proto::tensor},
    {proto::tensor, 13, proto::entry},
});

class graph_walker {
public:
  explicit graph_walker(const std::filesystem::path& path)
      : path_(path), input_(path, std::ios::binary) {
    if (!input_) {
      throw std::filesystem::filesystem_error("open", path,
                                              std::error_code(errno, std::generic_category()));
    }
  }

  std::set<std::string> locations() && {
    walk(proto::model, std::filesystem::file_size(path_), 0);
    return std::move(locations_);
  }

private:
  /// Protobuf's own limit.
  static constexpr int deepest = 100;
  static constexpr std::uint64_t longest_text = 4096;

  // NOLINTNEXTLINE(misc-no-recursion)
  void walk(proto kind, std::uint64_t end, int depth) {
    std::array<std::string, 2> key_and_value;
    while (position_ < end) {
      const std::uint64_t tag = read_number();
      const std::uint64_t field = tag >> 3U;
      const bool has_length = (tag & 7U) == 2;
      const std::uint64_t size = read_size(tag & 7U);
      require(field > 0 && depth < deepest && position_ <= end && size <= end - position_);
      const auto* inner = std::ranges::find_if(
          nestings, [&](const nesting& each) { return each.outer == kind && each.field == field; });
      if (has_length && inner != nestings.end()) {
        walk(inner->inner, position_ + size, depth + 1);
      } else if (has_length && kind == proto::entry && field <= 2) {
        key_and_value.at(field - 1) = read_text(size);
      } else {
        skip(size);
      }
    }
    if (key_and_value[0] == "location") {
      locations_.insert(key_and_value[1]);
    }
  }

  /// Of the bytes that the field still has.
  std::uint64_t read_size(std::uint64_t wire_type) {
    if (wire_type == 0) {
      read_number();
      return 0;
    }
    if (wire_type == 2) {
      return read_number();
    }
    require(wire_type == 1 || wire_type == 5);
    return wire_type == 1 ? 8 : 4;
  }

  std::uint64_t read_number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = static_cast<std::uint64_t>(input_.get());
      require(input_ && shift < 64);
      ++position_;
      number |= (byte & 0x7FU) << shift;
      if (byte < 0x80) {
        return number;
      }
    }
  }

  std::string read_text(std::uint64_t size) {
    require(size <= longest_text);
    std::string text(size, '\0');
    input_.read(text.data(), static_cast<std::streamsize>(size));
    position_ += size;
    return text;
  }

  void skip(std::uint64_t size) {
    position_ += size;
    // A seek empties the stream's buffer.
    if (size > longest_text) {
      input_.seekg(static_cast<std::streamoff>(position_));
    } else {
      input_.ignore(static_cast<std::streamsize>(size));
    }
  }

  void require(bool holds) const {
    if (!holds) {
      throw engine::model_error(
          fmt::format("{} is not an ONNX model: it may be cut short, or a Git LFS pointer; fetch "
                      "or export it again",
                      path_.string()));
    }
  }

  std::filesystem::path path_;
  std::ifstream input_;
  std::uint64_t position_ = 0;
  std::set<std::string> locations_;
};

} // namespace

std::set<std::string> read_external_data_names(const std::filesystem::path& graph) {
  return graph_walker(graph).locations();
}

} // namespace troupe::transport
