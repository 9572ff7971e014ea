// Times the UCX block mover between two processes, and prints one line of JSON.
// transfer_benchmark.py runs it in turn with ucx_perftest. UCX_TLS chooses the transport.

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <deque>
#include <mutex>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include <fmt/core.h>

#include "engine/types/invariant.hpp"
#include "transport/kv/ucx_mover.hpp"
#include "transport/process/child_process.hpp"

namespace {

using namespace troupe::engine; // NOLINT(google-build-using-namespace)
using troupe::invariant;
using steady = std::chrono::steady_clock;

/// SmolLM2-135M's. A transfer has 50.1 MB, and a pool 1 GB.
constexpr std::size_t block_bytes = 1'474'560;
constexpr std::uint32_t transfer_blocks = 34;
constexpr std::uint32_t pool_blocks = 20 * transfer_blocks;

/// Mapped as the engine maps its own. It gives out its blocks in a shuffled order, round and round.
class rotating_pool {
public:
  explicit rotating_pool(std::uint32_t seed) : order_(pool_blocks) {
    void* const start = ::mmap(nullptr, block_bytes * pool_blocks, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    invariant(start != MAP_FAILED, "the pool can be mapped");
    ::madvise(start, block_bytes * pool_blocks, MADV_HUGEPAGE);
    start_ = static_cast<std::byte*>(start);
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::shuffle(order_, std::mt19937(seed));
  }

  [[nodiscard]] pool_memory memory() const { return {start_, block_bytes, pool_blocks}; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {start_, block_bytes * pool_blocks}; }

  std::vector<block_id> take(std::uint32_t count) {
    std::vector<block_id> blocks;
    while (blocks.size() < count) {
      blocks.push_back(block_id{order_[next_++ % pool_blocks]});
    }
    return blocks;
  }

private:
  std::byte* start_;
  std::vector<std::uint32_t> order_;
  std::size_t next_ = 0;
};

/// From the receiver. The sender answers with the time at which it called `send`.
struct order {
  transfer_token token;
  std::uint32_t blocks = 0;
  std::size_t address_bytes = 0;
  std::array<char, 4096> address{};
};

constexpr std::byte filling{0x5a};

void serve_orders(int socket) {
  rotating_pool pool(1);
  std::ranges::fill(pool.bytes(), filling);
  const auto mover = troupe::transport::kv::ucx_movers({})(pool.memory(), [](mover_event event) {
    fmt::print(stderr, "the sender failed: {}\n", std::get<move_failed>(event).error);
    ::kill(::getppid(), SIGTERM);
  });
  for (order next; ::recv(socket, &next, sizeof next, MSG_WAITALL) == sizeof next;) {
    const std::string address(next.address.data(), next.address_bytes);
    std::vector<block_id> blocks = pool.take(next.blocks);
    const auto start = steady::now();
    mover->send({"node", "receiver"}, address, next.token, 0, std::move(blocks));
    ::send(socket, &start, sizeof start, 0);
  }
}

class receiver {
public:
  explicit receiver(int socket) : socket_(socket) {}

  /// From `send` to the last `blocks_landed`.
  double transfer_ms(std::uint32_t blocks) {
    order next{.token = {++transfers_, 0}, .blocks = blocks};
    mover_->expect({"node", "sender"}, next.token, pool_.take(blocks));
    const std::string address = wait_for<landing_opened>().first.address;
    next.address_bytes = address.copy(next.address.data(), next.address.size());
    ::send(socket_, &next, sizeof next, 0);
    std::pair<blocks_landed, steady::time_point> last;
    while (last.first.blocks < blocks) {
      last = wait_for<blocks_landed>();
    }
    steady::time_point start;
    ::recv(socket_, &start, sizeof start, MSG_WAITALL);
    transport_ = last.first.transport;
    mover_->revoke(next.token);
    wait_for<landing_closed>();
    return std::chrono::duration<double, std::milli>(last.second - start).count();
  }

  /// Over once round the pool.
  double gigabytes_per_second() {
    double milliseconds = 0;
    for (std::uint32_t moved = 0; moved < pool_blocks; moved += transfer_blocks) {
      milliseconds += transfer_ms(transfer_blocks);
    }
    return block_bytes * pool_blocks / milliseconds / 1e6;
  }

  double median_ms(std::uint32_t blocks) {
    std::vector<double> times(101);
    std::ranges::generate(times, [&] { return transfer_ms(blocks); });
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  [[nodiscard]] const std::string& transport() const { return transport_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return pool_.bytes(); }

private:
  template <class Event>
  std::pair<Event, steady::time_point> wait_for() {
    std::unique_lock lock(mutex_);
    invariant(arrived_.wait_for(lock, std::chrono::seconds(30), [&] { return !events_.empty(); }),
              "the transfer goes on");
    const auto [event, time] = events_.front();
    events_.pop_front();
    if (const auto* const failure = std::get_if<move_failed>(&event)) {
      throw std::runtime_error(failure->error);
    }
    return {std::get<Event>(event), time};
  }

  int socket_;
  rotating_pool pool_{2};
  std::uint64_t transfers_ = 0;
  std::string transport_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::pair<mover_event, steady::time_point>> events_;
  std::unique_ptr<block_mover> mover_ =
      troupe::transport::kv::ucx_movers({})(pool_.memory(), [this](mover_event event) {
        const std::scoped_lock lock(mutex_);
        events_.emplace_back(std::move(event), steady::now());
        arrived_.notify_one();
      });
};

void measure(int socket) {
  receiver side(socket);
  const double first_ms = side.transfer_ms(1);
  ::madvise(side.bytes().data(), side.bytes().size(), MADV_DONTNEED);
  const double untouched = side.gigabytes_per_second();
  invariant(std::ranges::count(side.bytes(), filling) == std::ssize(side.bytes()),
            "every byte has arrived");
  const double cold = side.gigabytes_per_second();
  const double one_block_ms = side.median_ms(1);
  const double two_blocks_ms = side.median_ms(2);
  fmt::print(R"({{"transport": "{}", "cold_gb_per_s": {}, "untouched_gb_per_s": {}, )"
             R"("first_block_ms": {}, "one_block_ms": {}, "two_blocks_ms": {}}})"
             "\n",
             side.transport(), cold, untouched, first_ms, one_block_ms, two_blocks_ms);
}

} // namespace

int main() {
  const auto sockets = troupe::transport::make_socket_pair();
  if (::fork() == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    serve_orders(sockets.far.get());
    return 0;
  }
  measure(sockets.near.get());
  ::shutdown(sockets.near.get(), SHUT_WR);
  ::wait(nullptr);
}
