#include "engine/model/files/safetensors.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <fmt/core.h>
#include <simdjson.h>

#include "engine/model/files/settings.hpp"
#include "engine/model/refusal.hpp"

namespace troupe::engine {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The format's own limit, applied to the index too.
constexpr std::uint64_t max_header_bytes = 100'000'000;

[[noreturn]] void refuse_damaged(const mapped_file& file, std::string_view fault) {
  refuse_file(file.path(), fmt::format("the file is damaged ({}); download it again", fault));
}

[[noreturn]] void refuse_truncated(const mapped_file& file, std::uint64_t needed_bytes) {
  refuse_file(file.path(),
              fmt::format("the file is truncated: it has {} bytes and needs {}; download it again",
                          file.bytes().size(), needed_bytes));
}

std::string_view header_of(const mapped_file& file) {
  const std::string_view bytes = file.bytes();
  std::uint64_t length = 0;
  if (bytes.size() < sizeof length) {
    refuse_truncated(file, sizeof length);
  }
  std::memcpy(&length, bytes.data(), sizeof length);
  if (length > max_header_bytes) {
    refuse_file(file.path(), fmt::format("this is not a safetensors file: its header would have {} "
                                         "bytes, and the limit is {}; download it again",
                                         length, max_header_bytes));
  }
  if (sizeof length + length > bytes.size()) {
    refuse_truncated(file, sizeof length + length);
  }
  return bytes.substr(sizeof length, length);
}

std::optional<stored_type> stored_type_named(std::string_view name) {
  if (name == "BF16") {
    return stored_type::bf16;
  }
  if (name == "F16") {
    return stored_type::f16;
  }
  if (name == "F32") {
    return stored_type::f32;
  }
  return std::nullopt;
}

bool shape_takes(const std::vector<std::uint64_t>& shape, stored_type type, std::uint64_t bytes) {
  std::uint64_t total = stored_bytes(type);
  for (const std::uint64_t size : shape) {
    if (__builtin_mul_overflow(total, size, &total)) {
      return false;
    }
  }
  return total == bytes;
}

/// A tensor and the range that it claims in the bytes after the header.
struct header_entry {
  std::string name;
  stored_tensor tensor;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

header_entry parse_entry(const mapped_file& file, simdjson::dom::key_value_pair field) {
  header_entry entry{.name = std::string(field.key)};
  try {
    entry.tensor.type_name = std::string_view(field.value["dtype"]);
    for (const auto size : simdjson::dom::array(field.value["shape"])) {
      entry.tensor.shape.push_back(size.get_uint64());
    }
    entry.begin = field.value["data_offsets"].at(0).get_uint64();
    entry.end = field.value["data_offsets"].at(1).get_uint64();
  } catch (const simdjson::simdjson_error&) {
    refuse_damaged(file, abridged(entry.name) + " lacks a valid dtype, shape or data_offsets");
  }
  entry.tensor.type = stored_type_named(entry.tensor.type_name);
  const bool is_range = entry.begin <= entry.end && entry.end <= INT64_MAX;
  if (!is_range || (entry.tensor.type && !shape_takes(entry.tensor.shape, *entry.tensor.type,
                                                      entry.end - entry.begin))) {
    refuse_damaged(file, abridged(entry.name) + " has data_offsets that do not fit its shape");
  }
  return entry;
}

/// In the order of their bytes.
std::vector<header_entry> parse_header(const mapped_file& file, std::string_view header) {
  simdjson::dom::parser parser;
  simdjson::dom::object fields;
  if (parser.parse(header.data(), header.size()).get(fields) != simdjson::SUCCESS) {
    refuse_damaged(file, "its header is not a JSON object");
  }
  std::vector<header_entry> entries;
  for (const auto field : fields) {
    if (field.key != "__metadata__") {
      entries.push_back(parse_entry(file, field));
    }
  }
  std::ranges::sort(entries, {},
                    [](const header_entry& entry) { return std::pair(entry.begin, entry.end); });
  return entries;
}

tensor_archive open_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<const mapped_file>(path);
  const std::string_view header = header_of(*file);
  const std::size_t data_start = sizeof(std::uint64_t) + header.size();
  const std::string_view data = file->bytes().substr(data_start);
  std::vector<header_entry> entries = parse_header(*file, header);

  std::uint64_t covered = 0;
  for (const header_entry& entry : entries) {
    if (entry.begin != covered) {
      refuse_damaged(*file, abridged(entry.name) + " does not start where the tensor before ends");
    }
    covered = entry.end;
  }
  if (covered > data.size()) {
    refuse_truncated(*file, data_start + covered);
  }
  if (covered < data.size()) {
    refuse_damaged(*file, fmt::format("{} bytes follow its last tensor", data.size() - covered));
  }

  tensor_archive archive{.path = path, .identity = file->identity()};
  for (header_entry& entry : entries) {
    entry.tensor.file = file;
    entry.tensor.bytes = data.substr(entry.begin, entry.end - entry.begin);
    if (!archive.tensors.emplace(entry.name, std::move(entry.tensor)).second) {
      refuse_damaged(*file, abridged(entry.name) + " is listed twice");
    }
  }
  return archive;
}

/// The names of the tensors in each shard.
std::map<std::string, std::vector<std::string>> parse_index(const mapped_file& index) {
  const std::string_view text = without_byte_order_mark(index.bytes());
  simdjson::dom::parser parser(max_header_bytes);
  std::map<std::string, std::vector<std::string>> shards;
  try {
    const simdjson::dom::object weight_map = parser.parse(text.data(), text.size())["weight_map"];
    for (const auto field : weight_map) {
      shards[std::string(std::string_view(field.value))].emplace_back(field.key);
    }
  } catch (const simdjson::simdjson_error&) {
    refuse_damaged(index, "it is not JSON with a weight_map from tensors to files");
  }
  return shards;
}

bool stays_in_folder(const std::filesystem::path& name) {
  return name.is_relative() && std::ranges::find(name, std::filesystem::path("..")) == name.end();
}

tensor_archive open_shards(const std::filesystem::path& path) {
  const mapped_file index(path);
  tensor_archive archive{.path = path, .identity = index.identity()};
  for (const auto& [file_name, names] : parse_index(index)) {
    if (!stays_in_folder(file_name)) {
      refuse_file(path, "the shard " + abridged(file_name) + " is outside the model's folder");
    }
    tensor_archive shard = open_file(path.parent_path() / file_name);
    for (const std::string& name : names) {
      const auto found = shard.tensors.find(name);
      if (found == shard.tensors.end()) {
        refuse_file(shard.path, fmt::format("the index puts {} in this shard, but it is not there; "
                                            "download the whole model again",
                                            abridged(name)));
      }
      archive.tensors.insert_or_assign(name, found->second);
    }
    // transformers also loads the tensors that the index leaves out.
    archive.tensors.merge(shard.tensors);
    archive.identity += shard.identity;
  }
  return archive;
}

[[noreturn]] void refuse_other_formats(const std::filesystem::path& folder, std::string_view stem) {
  std::string problem =
      fmt::format("there is no {0}.safetensors or {0}.safetensors.index.json", stem);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error); entry != end(entry);
       entry.increment(error)) {
    const auto extension = entry->path().extension();
    const bool is_pickle = extension == ".bin" && entry->path().stem() != "training_args";
    if (is_pickle || extension == ".pth" || extension == ".gguf") {
      refuse_file(folder, fmt::format("{}, and {} is in a format that is not supported; save the "
                                      "model as safetensors",
                                      problem, entry->path().filename().string()));
    }
  }
  refuse_file(folder, problem + "; download or copy the whole model");
}

} // namespace

tensor_archive open_safetensors(const std::filesystem::path& folder, std::string_view stem) {
  if (const auto single = folder / fmt::format("{}.safetensors", stem); is_listed(single)) {
    return open_file(single);
  }
  if (const auto index = folder / fmt::format("{}.safetensors.index.json", stem);
      is_listed(index)) {
    return open_shards(index);
  }
  refuse_other_formats(folder, stem);
}

} // namespace troupe::engine
