#include "test/actors/simulation/store.hpp"

#include <utility>

#include "transport/store/state_record.hpp"

namespace troupe::test::simulation {

namespace records = transport::store;

class store::handle final : public records::record_store {
public:
  static constexpr duration lease_time = 5s;

  handle(store& whole, std::string node)
      : store_(whole), node_(std::move(node)), deaths_(whole.deaths_[node_]) {}
  handle(const handle&) = delete;
  handle& operator=(const handle&) = delete;

  ~handle() override {
    resign();
    if (store_.lease_.holder == this) {
      store_.lease_.holder = nullptr;
    }
  }

  bool campaign() override {
    require_quorum();
    // A node does not wait for its own old lease.
    if (store_.is_held() && store_.lease_.node != node_) {
      return false;
    }
    store_.lease_ = {this, node_, now() + lease_time};
    believes_until_.reset();
    return true;
  }

  void renew() override {
    if (leads() && is_connected()) {
      store_.lease_.expiry = now() + lease_time;
      believes_until_.reset();
      return;
    }
    if (!believes_until_) {
      believes_until_ = now() + (store_.time_.one_in(3) ? 0s : store_.time_.between(0s, 10s));
    }
    if (now() >= *believes_until_) {
      require_quorum();
      require_office();
    }
  }

  void resign() override {
    if (leads() && is_connected()) {
      store_.lease_ = {};
    }
  }

  records::records list(std::string_view prefix) override {
    require_quorum();
    records::records found = store_.records_;
    std::erase_if(found, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
    return found;
  }

private:
  void write(const records::record_changes& changes) override {
    require_quorum();
    require_office();
    for (const auto& [key, value] : changes) {
      if (value) {
        store_.records_[key] = *value;
      } else {
        store_.records_.erase(key);
      }
    }
    const cluster::desired_state before =
        std::exchange(store_.state_, records::load_state(*this).value());
    if (store_.state_.version < before.version || store_.state_.term < before.term) {
      store_.time_.violation("node " + node_ + " has saved an older state over a newer one");
    }
    if (store_.time_.one_in(20)) {
      throw records::store_unreachable("the answer to a save was lost");
    }
  }

  [[nodiscard]] time_point now() const { return store_.time_.now(); }
  [[nodiscard]] bool leads() const { return store_.is_held() && store_.lease_.holder == this; }

  [[nodiscard]] bool is_connected() const {
    return !store_.away_.contains(node_) && store_.deaths_.at(node_) == deaths_;
  }

  void require_quorum() const {
    if (!is_connected()) {
      throw records::store_unreachable("no quorum answers");
    }
  }

  void require_office() const {
    if (!leads()) {
      throw records::store_deposed("its lease has run out");
    }
  }

  store& store_;
  std::string node_;
  std::uint32_t deaths_;
  /// Present while renewals fail.
  std::optional<time_point> believes_until_;
};

std::unique_ptr<records::record_store> store::open(const std::string& node) {
  return std::make_unique<handle>(*this, node);
}

void store::abandon_handles(const std::string& node) {
  ++deaths_[node];
}

void store::revoke_lease() {
  lease_ = {};
}

std::optional<std::string> store::leader() const {
  return is_held() ? std::optional(lease_.node) : std::nullopt;
}

} // namespace troupe::test::simulation
