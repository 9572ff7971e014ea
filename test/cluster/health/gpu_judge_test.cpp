#include "cluster/health/gpu_judge.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

struct judged_gpu {
  std::vector<engine::gpu_state> readings{{.uuid = "GPU-0", .memory_bytes = 100}};
  gpu_judge judge{"a", readings};
  time_point now;

  std::string news() {
    const std::vector<event> events = judge.follow(readings, now);
    return events.empty() ? "" : events.front().kind;
  }

  void fail(int times, duration apart) {
    for (int count = 0; count < times; ++count) {
      judge.note_fault("GPU-0", "a fault", now += apart);
    }
  }
};

TEST_CASE_METHOD(judged_gpu, "a GPU that keeps failing is set aside for a while") {
  fail(20, 3min);
  CHECK(news().empty());
  fail(2, 1s);
  CHECK(news() == "gpu_set_aside");
  now += gpu_judge::time_aside - 1min;
  CHECK(news().empty());
  now += 1min;
  CHECK(news() == "gpu_returned");
}

TEST_CASE_METHOD(judged_gpu,
                 "a GPU keeps its size while it is in use, and its name while it is lost") {
  readings[0].memory_bytes = 10;
  CHECK(news().empty());
  readings = {{.trouble = "it is lost"}};
  CHECK(news() == "gpu_set_aside");
  CHECK(judge.gpus().at(0) ==
        engine::gpu_state{.uuid = "GPU-0", .memory_bytes = 100, .trouble = "it is lost"});
}

} // namespace
} // namespace troupe::cluster
