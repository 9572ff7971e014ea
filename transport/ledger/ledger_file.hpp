#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "cluster/types/usage.hpp"

struct sqlite3;

namespace troupe::transport {

/// Rises only for a change that an older release would misread.
inline constexpr int ledger_format = 1;

class ledger_error : public std::runtime_error {
public:
  ledger_error(const std::string& message, bool is_damage)
      : std::runtime_error(message), is_damage_(is_damage) {}

  /// The file's contents are garbled, so no later try will do better.
  [[nodiscard]] bool is_damage() const { return is_damage_; }

private:
  bool is_damage_;
};

/// Usage rows in an SQLite file, which several processes may share. Each call blocks, and throws
/// `ledger_error`. A change is on the disk when it returns, and is whole or absent after any crash.
class ledger_file {
public:
  /// Makes the file and its folder if need be. An empty path: in memory.
  explicit ledger_file(const std::filesystem::path& file);

  /// Adds the rows to those of equal keys, and prices whatever work now can be.
  void add(std::span<const cluster::usage_row> rows, const cluster::endpoint_prices& prices);
  void forget_before(std::int64_t minute);
  /// With every row that the query covers, and perhaps others.
  void scan(const cluster::usage_query& query,
            const std::function<void(const cluster::usage_row&)>& visit);

private:
  void check_or_create();
  void in_transaction(const std::function<void()>& work);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

/// Renames a damaged ledger that nobody has open to `damaged_name(file)`, with `.old` after any
/// earlier one. Throws `std::filesystem::filesystem_error`.
void set_ledger_aside(const std::filesystem::path& file);
std::filesystem::path damaged_name(const std::filesystem::path& file);

} // namespace troupe::transport
