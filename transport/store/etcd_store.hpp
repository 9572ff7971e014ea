#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "transport/store/etcd_client.hpp"
#include "transport/store/record_store.hpp"

namespace troupe::transport::store {

/// Under its prefix it keeps `format`, `records/KEY`, and `leader`, which names the elected node
/// and lasts as long as that node's lease.
///
/// Each save rewrites `leader` too, and only if it is as this handle last left it. That shuts out
/// both a deposed leader and a late copy of a request that was tried twice.
class etcd_store final : public record_store {
public:
  /// Asks etcd nothing yet. `prefix` ends with `/`.
  etcd_store(etcd_access access, std::string prefix, std::string node);
  etcd_store(const etcd_store&) = delete;
  etcd_store& operator=(const etcd_store&) = delete;
  ~etcd_store() override;

  bool campaign() override;
  void renew() override;
  void resign() override;
  records list(std::string_view prefix) override;

  /// Ends the office of whoever leads, who learns of it at its next call, and then campaigns.
  [[nodiscard]] bool usurp();

private:
  using time_point = etcd_client::time_point;

  /// A key as etcd reports it. All is zero or empty if there is none.
  struct entry {
    std::string value;
    std::int64_t lease = 0;
    std::int64_t mod_revision = 0;
    /// Counts its writes.
    std::int64_t version = 0;
  };

  struct office {
    entry key;
    /// Shortly before the lease can run out.
    time_point safe_until;
  };

  struct election {
    entry format;
    entry leader;
  };

  static entry entry_in(const nlohmann::json& answer, std::size_t operation);

  void write(const record_changes& changes) override;
  election read_election(time_point deadline);
  bool claim(const entry& format, time_point deadline);
  void revoke(std::int64_t lease, time_point deadline);
  /// Leaves this handle out of office, until the caller has proved otherwise.
  office take_office();

  etcd_client client_;
  std::string prefix_;
  std::string leader_key_;
  std::string format_key_;
  std::string node_;
  /// The last that was granted, which may outlast `office_`.
  std::optional<std::int64_t> lease_;
  std::optional<office> office_;
};

} // namespace troupe::transport::store
