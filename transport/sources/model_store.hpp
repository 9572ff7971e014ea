#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "transport/download/blob_file.hpp"

namespace troupe::transport {

/// Where models that come from neither the hub nor this machine are kept:
///
///     blobs/KEY      one file, read-only; KEY.incomplete while its bytes arrive
///     folders/HASH   hard links to blobs under a model's names, or an unpacked archive
///     notes/HASH     a line that saves work, such as what an address meant last time
///
/// Each appears by one rename and never changes, so readers need no lock and processes may share
/// it. Calls throw `std::filesystem::filesystem_error`.
class model_store {
public:
  /// `models` under TROUPE_CACHE_DIR, else under `troupe` in the user's cache folder.
  static model_store from_environment();

  explicit model_store(std::filesystem::path root) : root_(std::move(root)) {}

  [[nodiscard]] std::filesystem::path blob(const std::string& key) const;
  /// How much of a blob of this size is yet to come.
  [[nodiscard]] std::uint64_t bytes_missing(const std::string& key, std::uint64_t size) const;
  /// Throws `engine::model_error` if the disk is too full.
  void require_room(double bytes) const;

  struct blob_order {
    /// Safe as a file's name. Equal keys mean equal bytes.
    std::string key;
    bool is_executable = false;
    /// Completes the file, which may hold what an earlier run left.
    std::function<void(const blob_file&)> complete;
    /// Called while another process is at it, with the bytes that it has.
    std::function<void(std::uint64_t)> on_wait;
  };

  /// Makes sure that the blob is there. False if it was already.
  [[nodiscard]] bool obtain(const blob_order& order) const;

  /// The folder with these blobs, by name. A name that ends in a slash is an empty folder.
  [[nodiscard]] std::filesystem::path assemble(
      const std::map<std::string, std::string>& keys) const;

  /// The folder of this identity, which `fill` makes if there is none.
  [[nodiscard]] std::filesystem::path folder(
      const std::string& identity,
      const std::function<void(const std::filesystem::path&)>& fill) const;

  /// A store that is read-only does without notes.
  void note(const std::string& subject, const std::string& line) const;
  [[nodiscard]] std::optional<std::string> recall(const std::string& subject) const;

private:
  std::filesystem::path root_;
};

} // namespace troupe::transport
