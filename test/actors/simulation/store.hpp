#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "cluster/types/desired_state.hpp"
#include "test/actors/simulation/timeline.hpp"
#include "transport/store/record_store.hpp"

namespace troupe::test::simulation {

/// Records behind a lease, for the real store keepers. Saves are fenced, but renewals may lie: a
/// leader that has lost its lease can go on believing in it until it next saves, as one would whose
/// keeper was stuck or whose clock was slow.
class store {
public:
  explicit store(timeline& time) : time_(time) {}

  std::unique_ptr<transport::store::record_store> open(const std::string& node);

  /// Outages add up, and each is undone by one `reconnect`.
  void disconnect(const std::string& node) { away_.insert(node); }
  void reconnect(const std::string& node) { away_.extract(node); }
  /// Its handles neither resign nor save from now on.
  void abandon_handles(const std::string& node);
  /// Lets another win at once, and does not tell the leader for a while.
  void revoke_lease();

  [[nodiscard]] std::optional<std::string> leader() const;
  [[nodiscard]] const cluster::desired_state& state() const { return state_; }

private:
  class handle;

  struct lease {
    const handle* holder = nullptr;
    std::string node;
    time_point expiry;
  };

  [[nodiscard]] bool is_held() const { return time_.now() < lease_.expiry; }

  timeline& time_;
  transport::store::records records_;
  cluster::desired_state state_;
  lease lease_;
  std::multiset<std::string> away_;
  /// A handle is alive while its node's count is the one that it was opened at.
  std::map<std::string, std::uint32_t> deaths_;
};

} // namespace troupe::test::simulation
