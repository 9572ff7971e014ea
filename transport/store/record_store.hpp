#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace troupe::transport::store {

/// One line for an operator.
class store_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// No quorum has answered in time, which may mend by itself.
class store_unreachable : public store_error {
public:
  using store_error::store_error;
};

/// This handle does not lead, or no longer. The store itself is well.
class store_deposed : public store_error {
public:
  using store_error::store_error;
};

/// Bytes by key, which is UTF-8.
using records = std::map<std::string, std::string>;
/// An absent value deletes its record.
using record_changes = std::map<std::string, std::optional<std::string>>;

/// A change with this key makes no record: it sets the store's format, in decimal. That starts
/// at 1.
inline constexpr const char* format_key = "format";

/// Of the keys and values of one save. It is below what etcd takes by default.
inline constexpr std::size_t max_save_bytes = std::size_t{1} << 20U;

/// One node's handle on the cluster's records, and its place in the election of the one node that
/// may write them. It resigns when it is destroyed.
///
/// For one thread. Each call may block for a few seconds, and throws `store_error`.
class record_store {
public:
  record_store() = default;
  record_store(const record_store&) = delete;
  record_store& operator=(const record_store&) = delete;
  virtual ~record_store() = default;

  /// Tries once to be elected. False while another leads.
  [[nodiscard]] virtual bool campaign() = 0;
  /// A leader calls it at least each second. If it throws, this handle no longer leads.
  virtual void renew() = 0;
  /// Lets another win at once. It never throws.
  virtual void resign() = 0;

  /// Those whose keys begin with `prefix`, as of the latest save by any node.
  [[nodiscard]] virtual records list(std::string_view prefix) = 0;
  [[nodiscard]] std::optional<std::string> load(const std::string& key);

  /// Makes all of the changes or none, durably, and only if this handle leads. If it throws, they
  /// may still be made, but not after the next election; so campaign anew.
  void save(const record_changes& changes);

private:
  virtual void write(const record_changes& changes) = 0;
};

} // namespace troupe::transport::store
