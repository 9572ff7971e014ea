#include "test/gpu/emulation/grid.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

namespace troupe::test::emulation {
namespace {

namespace context = boost::context;

using engine::cuda::warp_lanes;

enum class waiting : std::uint8_t { for_turn, for_warp, for_block, never_again };

struct gpu_thread {
  context::fiber own;
  context::fiber scheduler;
  waiting state = waiting::for_turn;
  warp_instruction instruction = nullptr;
  void* operands = nullptr;
  std::vector<std::function<void()>> deferred;
};

std::vector<gpu_thread> threads;
std::span<std::byte> shared;
std::minstd_rand order_source;

gpu_thread& running() {
  return threads[threadIdx.x];
}

void suspend(waiting reason) {
  gpu_thread& thread = running();
  thread.state = reason;
  thread.scheduler = std::move(thread.scheduler).resume();
}

std::vector<unsigned> shuffled(std::size_t count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, order_source);
  return order;
}

/// Until none of its lanes can go on without the rest of the block.
void run_warp(unsigned warp) {
  const std::span lanes = std::span(threads).subspan(warp * warp_lanes, warp_lanes);
  while (true) {
    const unsigned flip = order_source() % warp_lanes;
    for (unsigned turn = 0; turn < warp_lanes; ++turn) {
      threadIdx.x = (warp * warp_lanes) + (turn ^ flip);
      if (gpu_thread& thread = running(); thread.state == waiting::for_turn) {
        thread.own = std::move(thread.own).resume();
      }
    }
    if (std::ranges::count(lanes, waiting::for_warp, &gpu_thread::state) == 0) {
      return;
    }
    warp_operands operands;
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      if (lanes[lane].state != waiting::for_warp ||
          lanes[lane].instruction != lanes[0].instruction) {
        report_misuse("a lane is missing from an instruction of its whole warp");
      }
      lanes[lane].state = waiting::for_turn;
      operands[lane] = lanes[lane].operands;
    }
    lanes[0].instruction(operands);
  }
}

void run_block(const std::function<void()>& body) {
  static context::pooled_fixedsize_stack stacks(128 << 10);
  std::ranges::fill(shared, std::byte{0xff});
  for (gpu_thread& thread : threads) {
    thread.state = waiting::for_turn;
    thread.own = {std::allocator_arg, stacks, [&](context::fiber&& scheduler) {
                    thread.scheduler = std::move(scheduler);
                    body();
                    if (!thread.deferred.empty()) {
                      report_misuse("a thread has ended with a copy under way");
                    }
                    thread.state = waiting::never_again;
                    return std::move(thread.scheduler);
                  }};
  }
  while (true) {
    std::ranges::for_each(shuffled(threads.size() / warp_lanes), run_warp);
    const std::size_t ended = std::ranges::count(threads, waiting::never_again, &gpu_thread::state);
    if (ended == threads.size()) {
      return;
    }
    if (ended > 0) {
      report_misuse("some threads of a block have ended while others wait at a barrier");
    }
    for (gpu_thread& thread : threads) {
      thread.state = waiting::for_turn;
    }
  }
}

} // namespace

void report_misuse(std::string_view what) {
  std::fprintf(stderr, "misuse of the GPU: %.*s\n", static_cast<int>(what.size()), what.data());
  std::_Exit(1);
}

void run_grid(const engine::cuda::launch_shape& shape, const std::function<void()>& thread) {
  if (shape.threads % warp_lanes != 0) {
    report_misuse("a block has a part of a warp");
  }
  std::vector<std::byte> memory(shape.shared_bytes);
  shared = memory;
  threads.resize(shape.threads);
  blockDim = dim3(shape.threads);
  const dim3 grid = shape.blocks;
  for (const unsigned block : shuffled(std::size_t{grid.x} * grid.y * grid.z)) {
    blockIdx = {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y};
    run_block(thread);
  }
}

void* shared_bytes() {
  return shared.data();
}

bool is_shared(const void* address) {
  return address >= shared.data() && address < shared.data() + shared.size();
}

void wait_for_block() {
  suspend(waiting::for_block);
}

void run_in_warp(warp_instruction instruction, void* operands) {
  running().instruction = instruction;
  running().operands = operands;
  suspend(waiting::for_warp);
}

void defer(std::function<void()> work) {
  running().deferred.push_back(std::move(work));
}

void finish_deferred() {
  for (const std::function<void()>& work : running().deferred) {
    work();
  }
  running().deferred.clear();
}

} // namespace troupe::test::emulation
