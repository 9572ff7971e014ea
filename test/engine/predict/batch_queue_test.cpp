#include "engine/predict/batch_queue.hpp"

#include <fmt/core.h>
#include <catch2/catch.hpp>

namespace troupe::engine {
namespace {

struct queue_script {
  void add(int id, std::uint64_t rows, std::optional<std::string> kind = "") {
    queue.add({.id = sequence_id(id), .kind = std::move(kind), .rows = rows});
  }

  void add_text(int id, const std::vector<std::uint32_t>& tokens) {
    queue.add({.id = sequence_id(id), .kind = "", .rows = tokens.size(), .row_tokens = tokens});
  }

  /// Batches are apart by `|`, and each span reads `JOB:FIRST+COUNT`.
  std::string drain(batch_room room) {
    std::string text;
    while (!queue.empty()) {
      text += text.empty() ? "" : " |";
      for (const row_span& span : queue.take_batch(room)) {
        text += fmt::format(" {}:{}+{}", static_cast<int>(span.job), span.first, span.count);
      }
    }
    return text.substr(text.empty() ? 0 : 1);
  }

  batch_queue queue;
};

TEST_CASE_METHOD(queue_script, "a batch takes what waits, oldest first, up to its room") {
  for (const int id : {1, 2, 3, 4}) {
    add(id, 2);
  }
  CHECK(drain({5}) == "1:0+2 2:0+2 3:0+1 | 3:1+1 4:0+2");
}

TEST_CASE_METHOD(queue_script, "only jobs of one kind share a batch") {
  add(1, 1, "a");
  add(2, 1, "b");
  add(3, 100, std::nullopt);
  add(4, 1, "a");
  add(5, 1, std::nullopt);
  CHECK(drain({8}) == "1:0+1 4:0+1 | 2:0+1 | 3:0+100 | 5:0+1");
}

TEST_CASE_METHOD(queue_script, "a large job is cut up, and takes turns with small ones") {
  add(1, 12);
  add(2, 1);
  add(3, 1, "other");
  CHECK(drain({4}) == "1:0+4 | 1:4+3 2:0+1 | 3:0+1 | 1:7+4 | 1:11+1");
}

TEST_CASE_METHOD(queue_script, "texts of like length share a batch, as far as padding allows") {
  add_text(1, {100});
  add_text(2, {10, 98, 11});
  add_text(3, {12});
  SECTION("where padding is dear") {
    CHECK(drain({512, 8}) == "1:0+1 2:1+1 | 2:0+1 2:2+1 3:0+1");
  }
  SECTION("where it is cheap") {
    CHECK(drain({512, 512}) == "1:0+1 2:0+1 2:1+1 2:2+1 3:0+1");
  }
  SECTION("a row that is longer than the room runs alone") {
    CHECK(drain({40, 512}) == "1:0+1 | 2:0+1 2:2+1 3:0+1 | 2:1+1");
  }
}

TEST_CASE_METHOD(queue_script, "guaranteed jobs go first, and best effort still gets a turn") {
  add(1, 2);
  queue.add({.id = sequence_id{2}, .is_guaranteed = true, .kind = "", .rows = 10});
  CHECK(drain({1}) ==
        "2:0+1 | 2:1+1 | 2:2+1 | 2:3+1 | 2:4+1 | 2:5+1 | 2:6+1 | 2:7+1 | 1:0+1 | 2:8+1 | 2:9+1 | "
        "1:1+1");
}

TEST_CASE_METHOD(queue_script, "the rest of a removed job never runs") {
  add_text(1, {5, 50, 500});
  add(2, 1, "other");
  CHECK(queue.take_batch({500}) == std::vector<row_span>{{sequence_id{1}, 2, 1}});
  queue.remove(sequence_id{1});
  queue.remove(sequence_id{9});
  CHECK(drain({500}) == "2:0+1");
}

} // namespace
} // namespace troupe::engine
