#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "engine/cache/cache_lease.hpp"
#include "transport/download/blob_file.hpp"

namespace troupe::transport {

/// Where models that come from neither the hub nor this machine are kept:
///
///     blobs/KEY      one file, read-only; KEY.incomplete or KEY.chunks while its bytes arrive
///     folders/HASH   hard links to blobs under a model's names, or an unpacked archive
///     notes/HASH     a line that saves work, such as what an address meant last time
///
/// Each appears by one rename and never changes, so processes may share it. Any thread may call it,
/// and calls throw `std::filesystem::filesystem_error` and `engine::model_error`.
class model_store {
public:
  /// `models` in the cache. Each blob and folder that a call names or makes joins the lease.
  /// Without one, they are safe from eviction only while the store lives.
  static model_store in_cache(std::shared_ptr<engine::cache_lease> lease = nullptr);

  /// One outside the cache, which has no limit.
  explicit model_store(std::filesystem::path root) : root_(std::move(root)) {}

  /// Leases the folder of the store that this path lies in, if any.
  void keep(const std::filesystem::path& path) const;

  [[nodiscard]] std::filesystem::path blob(const std::string& key) const;
  /// How much more of the disk a blob of this size will take.
  [[nodiscard]] std::uint64_t bytes_missing(const std::string& key, std::uint64_t size) const;
  /// Evicts for the sake of the disk and of the cache's limit. Throws if the disk is too full.
  void require_room(double bytes) const;
  /// Calls `write`, and again after evicting for as long as it finds the disk full.
  void write_with_room(const std::function<void()>& write) const;

  struct blob_order {
    /// Safe as a file's name. Equal keys mean equal bytes.
    std::string key;
    std::optional<std::uint64_t> size;
    bool is_executable = false;
    /// Otherwise a failure leaves nothing.
    bool is_resumable = true;
    /// Completes the file, which may hold what an earlier run left.
    std::function<void(const std::filesystem::path&)> complete;
    /// Called while another process is at it, with the bytes that it has.
    std::function<void(std::uint64_t)> on_wait;
  };

  /// Makes sure that the blob is there. False if it was already.
  [[nodiscard]] bool obtain(const blob_order& order) const;

  /// Makes a blob of a file in one of the store's folders, by a link, if it can.
  void adopt(const std::string& key, const std::filesystem::path& file) const;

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
  [[nodiscard]] std::optional<std::string> folder_around(const std::filesystem::path& path) const;
  void hold(const std::string& name) const;

  std::filesystem::path root_;
  /// Null outside the cache.
  std::shared_ptr<engine::cache_lease> lease_;
};

} // namespace troupe::transport
