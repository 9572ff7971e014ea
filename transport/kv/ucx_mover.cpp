#include "transport/kv/ucx_mover.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include <spdlog/spdlog.h>

#include "transport/kv/link_table.hpp"
#include "transport/process/file_descriptor.hpp"

namespace troupe::transport::kv {
namespace {

/// A thread that starts meanwhile takes no signal meant for the process, nor do those it starts.
class blocked_signals {
public:
  blocked_signals() {
    sigset_t signals;
    sigfillset(&signals);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
      sigdelset(&signals, fault);
    }
    ::pthread_sigmask(SIG_BLOCK, &signals, &before_);
  }
  blocked_signals(const blocked_signals&) = delete;
  blocked_signals& operator=(const blocked_signals&) = delete;
  ~blocked_signals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
  sigset_t before_{};
};

/// Queues each call for the one thread that touches UCX.
class ucx_mover final : public engine::block_mover {
public:
  ucx_mover(engine::transfer_site site, engine::pool_memory pool, listener on_event)
      : site_(std::move(site)), pool_(pool), on_event_(std::move(on_event)) {}

  ~ucx_mover() override {
    if (thread_.joinable()) {
      is_stopping_ = true;
      ::eventfd_write(bell_.get(), 1);
      thread_.join();
    }
  }

  void expect(const engine::kv_peer& sender, engine::transfer_token token,
              std::vector<engine::block_id> blocks) override {
    post(use::of_pool, [sender, token, blocks = std::move(blocks)](link_table& links) {
      links.expect(sender, token, blocks);
    });
  }

  void revoke(engine::transfer_token token) override {
    post(use::of_links, [token](link_table& links) { links.revoke(token); });
  }

  void send(const engine::kv_peer& receiver, const std::string& address,
            engine::transfer_token token, std::uint32_t first,
            std::vector<engine::block_id> blocks) override {
    post(use::of_pool,
         [receiver, address, token, first, blocks = std::move(blocks)](link_table& links) {
           links.send(receiver, address, token, first, blocks);
         });
  }

  void drop(const engine::kv_peer& peer) override {
    if (is_used_) {
      post(use::of_links, [peer](link_table& links) { links.drop(peer); });
    }
  }

  [[nodiscard]] bool pins_pool() const override { return pins_pool_; }

private:
  using call = std::function<void(link_table&)>;
  enum class use : std::uint8_t { of_links, of_pool };

  void post(use kind, call next) {
    const std::scoped_lock lock(mutex_);
    is_used_ = true;
    if (kind == use::of_pool && !knows_devices_) {
      pins_pool_ = true;
    }
    calls_.push_back(std::move(next));
    if (thread_.joinable()) {
      ::eventfd_write(bell_.get(), 1);
    } else {
      start();
    }
  }

  void start() {
    try {
      bell_ = file_descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
      if (!bell_.is_open()) {
        throw std::system_error(errno, std::generic_category());
      }
      const blocked_signals blocked;
      thread_ = std::thread([this] { run(); });
    } catch (const std::system_error& error) {
      // There is no thread to report on. The calls stay queued, and the next one tries again.
      spdlog::warn("cannot start the thread that moves KV blocks: {}", error.what());
    }
  }

  void run() {
    ::pthread_setname_np(::pthread_self(), "kv-mover");
    link_table links(site_, pool_);
    while (!is_stopping_) {
      for (const call& next : take_calls()) {
        next(links);
      }
      note_pinning(links.pins_pool());
      links.advance();
      for (engine::mover_event& event : links.take_events()) {
        on_event_(std::move(event));
      }
      if (links.wait(bell_.get())) {
        eventfd_t rings = 0;
        ::eventfd_read(bell_.get(), &rings);
      }
    }
  }

  std::vector<call> take_calls() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(calls_, {});
  }

  /// `pins` is absent until UCX has started. It may do so for any call that is still queued.
  void note_pinning(std::optional<bool> pins) {
    const std::scoped_lock lock(mutex_);
    knows_devices_ = pins.has_value();
    if (knows_devices_ || calls_.empty()) {
      pins_pool_ = pins.value_or(false);
    }
  }

  const engine::transfer_site site_;
  const engine::pool_memory pool_;
  const listener on_event_;

  std::mutex mutex_;
  std::vector<call> calls_;
  bool knows_devices_ = false;

  std::atomic<bool> pins_pool_ = false;
  std::atomic<bool> is_used_ = false;
  std::atomic<bool> is_stopping_ = false;
  file_descriptor bell_{-1};
  std::thread thread_;
};

} // namespace

engine::mover_factory ucx_movers(engine::transfer_site site) {
  return
      [site = std::move(site)](engine::pool_memory pool, engine::block_mover::listener on_event) {
        return std::make_unique<ucx_mover>(site, pool, std::move(on_event));
      };
}

} // namespace troupe::transport::kv
