#include <unistd.h>

#include <fstream>
#include <future>
#include <set>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "transport/request_log/log_folder.hpp"
#include "transport/request_log/log_record.hpp"
#include "transport/telemetry/batch_queue.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

struct log_on_disk {
  fs::path path = fs::temp_directory_path() / ("troupe-request-log-" + std::to_string(::getpid()));
  log_folder folder{path, "a"};
  log_folder::time_point now = std::chrono::system_clock::now();

  ~log_on_disk() { fs::remove_all(path); }

  /// Of all files, by their names.
  [[nodiscard]] std::string text() const {
    std::string all;
    for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(path), {})) {
      std::ifstream input(file);
      all.append(std::istreambuf_iterator(input), {});
    }
    return all;
  }
};

TEST_CASE_METHOD(log_on_disk, "a log keeps its newest lines, within its size") {
  const config::request_log_settings limits{.max_bytes = 800};
  for (int line = 1000; line < 1500; ++line) {
    folder.append(std::to_string(line) + "\n", limits, now += std::chrono::milliseconds(1));
    REQUIRE(text().size() <= limits.max_bytes);
  }
  CHECK(text().size() >= 700);
  CHECK(text().ends_with("1498\n1499\n"));
}

TEST_CASE_METHOD(log_on_disk, "old files go, and files of other kinds stay") {
  const config::request_log_settings limits{.keep_seconds = 3600};
  folder.append("old\n", limits, now);
  std::ofstream(path / "notes.txt") << "mine\n";
  folder.sweep(limits, now + std::chrono::minutes(59));
  CHECK(text() == "old\nmine\n");
  folder.sweep(limits, now + std::chrono::minutes(61));
  CHECK(text() == "mine\n");
}

TEST_CASE_METHOD(log_on_disk, "a log goes on when its folder is removed") {
  folder.append("one\n", {}, now);
  fs::remove_all(path);
  folder.append("two\n", {}, now);
  CHECK(text() == "two\n");
}

TEST_CASE_METHOD(log_on_disk, "a torn line is cut off, unless its writer lives") {
  folder.append("live\nhalf", {}, now);
  std::ofstream(path / "0.jsonl") << "whole\n" << std::string(10'000, 'x');
  std::ofstream(path / "1.jsonl") << "torn";
  log_folder(path, "a").sweep({}, now);
  CHECK(text() == "whole\nlive\nhalf");
}

TEST_CASE("a body is logged as text if it is text, even if its cut goes through a character") {
  cluster::request_story story{.contents = cluster::story_contents{}};
  const std::string start(cluster::kept_body::most_bytes - 1, 'a');
  story.contents->request.append(start + "é");
  story.contents->reply.append("\xff\xd8\xff");
  const auto row = nlohmann::json::parse(encode_log_record(story, "a"));
  CHECK((row.at("request") == start));
  CHECK(row.at("truncated") == true);
  CHECK(row.at("reply") == "/9j/");
  CHECK(row.at("reply_encoding") == "base64");
}

TEST_CASE("a queue whose consumer is stuck refuses at once, and loses nothing that it took") {
  std::promise<void> stuck;
  std::promise<void> freed;
  std::vector<int> consumed;
  {
    const auto consume = [&](const std::vector<int>& batch) {
      if (consumed.empty()) {
        stuck.set_value();
        freed.get_future().wait();
      }
      consumed.insert(consumed.end(), batch.begin(), batch.end());
    };
    telemetry::batch_queue<int> queue({"test", 2, std::chrono::hours(1)}, consume);
    CHECK(queue.try_push(1, 1));
    stuck.get_future().wait();
    CHECK(queue.try_push(2, 1));
    CHECK(queue.try_push(3, 1));
    CHECK_FALSE(queue.try_push(4, 1));
    freed.set_value();
  }
  CHECK(consumed == std::vector{1, 2, 3});
}

} // namespace
} // namespace troupe::transport
