#include <thread>

#include <catch2/catch.hpp>

#include "engine/cuda/cuda_executor.hpp"
#include "engine/cuda/driver/gpu.hpp"
#include "engine/cuda/nccl/communicator.hpp"
#include "test/engine/llm/engine_client.hpp"
#include "test/engine/model/support/scoring.hpp"
#include "test/engine/ranks/local_group.hpp"
#include "test/gpu/executor/sound_gpu.hpp"

#if __has_include(<nccl.h>)
#include <nccl.h>
#endif

namespace troupe::engine::cuda {
namespace {

using namespace std::chrono_literals;

#ifdef NCCL_VERSION_CODE
static_assert(sizeof(nccl_id) == sizeof(ncclUniqueId));
static_assert(offsetof(nccl_config, magic) == offsetof(ncclConfig_t, magic));
static_assert(offsetof(nccl_config, version) == offsetof(ncclConfig_t, version));
static_assert(offsetof(nccl_config, blocking) == offsetof(ncclConfig_t, blocking));
static_assert(nccl_config{}.version == NCCL_VERSION(2, 14, 0));
static_assert(static_cast<int>(nccl_status::in_progress) == ncclInProgress);
static_assert(static_cast<int>(nccl_type::bytes) == ncclUint8);
static_assert(static_cast<int>(nccl_type::floats) == ncclFloat32);
static_assert(static_cast<int>(nccl_operation::sum) == ncclSum);
#endif

struct several_gpus : sound_gpu {
  several_gpus() { test::emulation::the_gpu.count = 3; }

  [[nodiscard]] test::local_group in_ranks(std::uint32_t count) const {
    return {spec, count, [](replica_spec own, rank_group* group) {
              own.grant.gpus = {grant_on(static_cast<int>(own.own_rank))};
              return load_cuda_executor(own, group);
            }};
  }
};

TEST_CASE_METHOD(several_gpus, "tiny checkpoints agree with transformers on several GPUs") {
  const auto [name, ranks] = GENERATE(table<std::string, std::uint32_t>(
      {{"llama", 3}, {"llama-biases", 2}, {"qwen3-moe", 2}, {"gpt2", 2}}));
  CAPTURE(name);
  const test::fixture reference = test::read_fixture(name);
  spec.source = reference.source;
  const test::local_group group = in_ranks(ranks);
  test::check_within(test::measure(*group.leader, reference), test::bf16_bounds);
  CHECK(group.leader->facts().numerics_id == "cuda1-sm_90-bf16-tp" + std::to_string(ranks));
  CHECK(group.leader->facts().weights_id == load_executor(spec)->facts().weights_id);
}

TEST_CASE_METHOD(several_gpus, "ranks decode in graphs, from blocks that one GPU has computed") {
  const std::vector tokens = test::text(70, 4);
  const std::vector blocks{block_id{1}, block_id{4}};
  const step_batch decode{{{69, std::span(tokens).last(1), blocks}}, {{.given = 5}}};
  const auto alone = load_cuda_executor(spec);
  alone->run({{{0, std::span(tokens).first(69), blocks}}});
  const test::local_group group = in_ranks(2);
  std::vector<std::byte> bytes(alone->facts().kv_block_bytes);
  for (const block_id block : blocks) {
    alone->pool().access->read(block, bytes);
    group.leader->pool().access->write(block, bytes);
  }
  const std::size_t graphs = test::emulation::the_gpu.graph_launches;
  const float found = group.leader->run(decode).at(0).logprob.value();
  CHECK(test::emulation::the_gpu.graph_launches == graphs + 2);
  CHECK(found == Approx(alone->run(decode).at(0).logprob.value()).margin(0.03));
}

TEST_CASE_METHOD(several_gpus,
                 "a communicator gives up on a peer that never comes, or falls silent") {
  const gpu device(0);
  const nccl_id id = new_nccl_id();
  communicator own(0, id, 0, 2, {.patience = 50ms});
  SECTION("never comes") {
    CHECK_THROWS_WITH(own.settle(), Catch::Contains("in connecting: a peer has not answered"));
  }
  SECTION("falls silent") {
    const gpu other(1);
    const communicator peer(1, id, 1, 2, {});
    device.make_current();
    own.note_start();
    own.set_patience(1h);
    own.settle();
    allocations memory;
    own.sum({memory.on_device<float>(4), 4}, device.stream());
    own.settle();
    CHECK_FALSE(is_done(device.stream()));
    own.set_patience(0ms);
    CHECK_THROWS_WITH(own.is_settled(), Catch::Contains("in a sum over ranks"));
    while (!own.has_ended()) {
      std::this_thread::yield();
    }
    CHECK(is_done(device.stream()));
  }
  CHECK_THROWS_WITH(own.settle(), Catch::Contains("aborted"));
}

TEST_CASE_METHOD(several_gpus, "NCCL refuses two ranks on one GPU") {
  const gpu device(0);
  const nccl_id id = new_nccl_id();
  communicator first(0, id, 0, 2, {});
  const communicator second(0, id, 1, 2, {});
  CHECK_THROWS_AS(first.settle(), peer_error);
}

// It ends the program, so CTest runs it by itself.
TEST_CASE_METHOD(several_gpus, "an abort that hangs", "[.]") {
  test::emulation::the_gpu.nccl_hangs_in_abort = true;
  const gpu device(0);
  { const communicator doomed(0, new_nccl_id(), 0, 1, {.abort_time = 10ms}); }
  FAIL("the process has outlived its deadline");
}

} // namespace
} // namespace troupe::engine::cuda
