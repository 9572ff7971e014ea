#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "transport/download/progress.hpp"
#include "transport/sources/model_store.hpp"

namespace troupe::transport {

/// A model's files on this machine, by the names that they have in a copy of it.
struct model_layout {
  /// A name that ends in a slash is an empty folder.
  std::map<std::string, std::filesystem::path> files;
  /// The file that was asked for. Empty: the folder was.
  std::string entry;
};

struct inventory_item {
  std::string name;
  std::string sha256;
  std::uint64_t size = 0;
  bool is_executable = false;

  /// In the store. Links to one blob share its mode.
  [[nodiscard]] std::string key() const { return is_executable ? sha256 + ".x" : sha256; }

  bool operator==(const inventory_item&) const = default;
};

/// What a model is made of, wherever it lies. The SHA-256 of its text is the model's version.
struct inventory {
  std::string entry;
  std::vector<inventory_item> items;

  bool operator==(const inventory&) const = default;
};

// These throw `engine::model_error` and `std::filesystem::filesystem_error`.

std::string to_text(const inventory& model);
std::string version_of(const inventory& model);
/// No name in the result leads out of a folder.
inventory parse_inventory(std::string_view text);

inventory take_inventory(const model_layout& layout, const std::string& label,
                         const model_store& store, const progress_listener& on_progress);

/// Where each of its files lies, by its SHA-256.
std::map<std::string, std::filesystem::path> files_by_hash(const inventory& model,
                                                           const model_layout& layout);

/// The SHA-256 of a file. That of a large one is kept for as long as its stamp stays the same.
std::string content_hash(const std::filesystem::path& file, const std::string& label,
                         const model_store& store, const progress_listener& on_progress);

/// Changes when the file is written, replaced or removed.
std::string stamp_of(const std::filesystem::path& file);

/// Where a model whose blobs are all in the store can be opened: a folder, or its entry.
std::filesystem::path assemble_model(const inventory& model, const model_store& store);

} // namespace troupe::transport
