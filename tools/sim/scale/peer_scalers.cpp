#include <algorithm>
#include <cmath>

#include "cluster/scaling/recent_high.hpp"
#include "cluster/scaling/recent_load.hpp"
#include "tools/sim/scale/scale_policy.hpp"

// Other systems' rules at their default timings. All divide the requests in flight, those that wait
// included, by a target for each replica.

namespace troupe::tools::sim {
namespace {

class concurrency_policy : public scale_policy {
public:
  explicit concurrency_policy(const scale_setting& setting)
      : target_(setting.peer_utilization * scale_setting::slots) {}

  double decide(const second_seen& seen) final {
    in_flight_.add(seen.served + seen.waiting);
    return count_for(seen);
  }

protected:
  virtual double count_for(const second_seen& seen) = 0;

  [[nodiscard]] double need_over(std::size_t seconds) const {
    return in_flight_.mean(seconds) / target_;
  }

  /// Down only to the highest advice of five minutes, and up to at most double or four more.
  double stabilized(double advice, const second_seen& seen) {
    const double count = seen.replicas;
    advice_.add(advice, seen.second);
    advice_.forget_until(seen.second - 300);
    return advice > count ? std::min(advice, std::max(2 * count, count + 4))
                          : std::min(count, advice_.value());
  }

private:
  double target_;
  cluster::recent_load in_flight_;
  cluster::recent_high advice_;
};

/// The horizontal axis of Databricks' autoscaler, given the right target from the start.
class apa final : public concurrency_policy {
  using concurrency_policy::concurrency_policy;

  double count_for(const second_seen& seen) override {
    return seen.second % 5 == 0 ? stabilized(std::ceil(need_over(20)), seen) : seen.replicas;
  }
};

/// Kubernetes' horizontal pod autoscaler.
class hpa final : public concurrency_policy {
  using concurrency_policy::concurrency_policy;

  double count_for(const second_seen& seen) override {
    if (seen.second % 15 != 0) {
      return seen.replicas;
    }
    const double need = need_over(15);
    const bool is_near = std::abs(need - seen.replicas) <= 0.1 * seen.replicas;
    return stabilized(is_near ? seen.replicas : std::ceil(need), seen);
  }
};

class knative final : public concurrency_policy {
  using concurrency_policy::concurrency_policy;

  double count_for(const second_seen& seen) override {
    if (seen.second % 2 != 0) {
      return seen.replicas;
    }
    const double stable = std::ceil(need_over(60));
    const double sudden = std::ceil(need_over(6));
    if (sudden >= 2 * std::max(seen.ready, 1U)) {
      panic_until_ = seen.second + 60;
    }
    if (seen.second < panic_until_) {
      return std::max({sudden, stable, static_cast<double>(seen.replicas)});
    }
    return std::max(stable, std::floor(seen.ready / 2.0));
  }

  std::int64_t panic_until_ = 0;
};

/// Ray Serve.
class ray final : public concurrency_policy {
  using concurrency_policy::concurrency_policy;

  double count_for(const second_seen& seen) override {
    const double need = std::ceil(need_over(30));
    above_seconds_ = need > seen.replicas ? above_seconds_ + 1 : 0;
    below_seconds_ = need < seen.replicas ? below_seconds_ + 1 : 0;
    if (above_seconds_ < 30 && below_seconds_ < 600) {
      return seen.replicas;
    }
    above_seconds_ = 0;
    below_seconds_ = 0;
    return need;
  }

  int above_seconds_ = 0;
  int below_seconds_ = 0;
};

class static_peak final : public scale_policy {
public:
  explicit static_peak(const scale_setting& setting) : replicas_(setting.peak_replicas) {}

  double decide(const second_seen& /*seen*/) override { return replicas_; }

private:
  double replicas_;
};

} // namespace

std::unique_ptr<scale_policy> make_apa(const scale_setting& setting, std::uint32_t /*first*/) {
  return std::make_unique<apa>(setting);
}

std::unique_ptr<scale_policy> make_hpa(const scale_setting& setting, std::uint32_t /*first*/) {
  return std::make_unique<hpa>(setting);
}

std::unique_ptr<scale_policy> make_knative(const scale_setting& setting, std::uint32_t /*first*/) {
  return std::make_unique<knative>(setting);
}

std::unique_ptr<scale_policy> make_ray(const scale_setting& setting, std::uint32_t /*first*/) {
  return std::make_unique<ray>(setting);
}

std::unique_ptr<scale_policy> make_static(const scale_setting& setting, std::uint32_t /*first*/) {
  return std::make_unique<static_peak>(setting);
}

} // namespace troupe::tools::sim
