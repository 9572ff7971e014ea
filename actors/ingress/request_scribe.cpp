#include "actors/ingress/request_scribe.hpp"

#include <array>
#include <utility>

#include "actors/accounts/chronicle.hpp"

namespace troupe::actors {
namespace {

namespace http = transport::http;
using cluster::story_step;

constexpr std::size_t most_marks = 128;

class overheard_reply final : public http::reply {
public:
  overheard_reply(std::shared_ptr<reply> client, std::shared_ptr<request_scribe> scribe)
      : client_(std::move(client)), scribe_(std::move(scribe)) {}

  void send(http::response whole) override {
    scribe_->answered(static_cast<std::uint16_t>(whole.code), whole.body);
    client_->send(std::move(whole));
  }

  void write(std::string_view bytes) override {
    scribe_->answered(static_cast<std::uint16_t>(http::status::ok), bytes);
    client_->write(bytes);
  }

  void begin_stream(const std::vector<http::header>& headers) override {
    client_->begin_stream(headers);
  }
  void finish() override { client_->finish(); }
  void on_abandoned(std::function<void()> notice) override {
    client_->on_abandoned(std::move(notice));
  }
  [[nodiscard]] bool abandoned() const override { return client_->abandoned(); }

private:
  std::shared_ptr<reply> client_;
  std::shared_ptr<request_scribe> scribe_;
};

} // namespace

request_scribe::~request_scribe() {
  story_.ended = std::chrono::steady_clock::now();
  owner_->finish(std::move(story_));
}

std::shared_ptr<http::reply> request_scribe::overhear(std::shared_ptr<http::reply> client,
                                                      std::shared_ptr<request_scribe> scribe) {
  return std::make_shared<overheard_reply>(std::move(client), std::move(scribe));
}

std::shared_ptr<request_scribe> request_scribe::for_errand(std::uint64_t random) const {
  std::optional<cluster::request_story> story = chronicle::begin_below(story_.span, random);
  if (!story) {
    return nullptr;
  }
  story->operation = "predict";
  return std::make_shared<request_scribe>(owner_, std::move(*story));
}

void request_scribe::received(std::string_view body) {
  if (story_.contents) {
    story_.contents->request = {};
    story_.contents->request.append(body);
  }
}

void request_scribe::addressed(const std::string& endpoint) {
  if (story_.contents && !owner_->logs(story_, endpoint)) {
    story_.contents.reset();
  }
}

void request_scribe::generated(const engine::choice_delta& delta) {
  constexpr std::array reasons{"stop", "stop", "length", "tool_calls", "content_filter"};
  if (story_.contents && delta.choice == 0) {
    story_.contents->text.append(delta.text);
  }
  if (delta.end) {
    story_.finish_reasons.emplace_back(reasons.at(static_cast<std::size_t>(*delta.end)));
  }
}

void request_scribe::answered(std::uint16_t status, std::string_view bytes) {
  story_.status = status;
  if (story_.contents) {
    story_.contents->reply.append(bytes);
  }
}

void request_scribe::dispatched(std::uint64_t revision, bool is_job) {
  story_.revision = revision;
  story_.is_job = is_job;
  has_output_ = false;
  // One that finds no room asks again four times a second, which is all one wait.
  if (story_.marks.empty() || story_.marks.back().step != story_step::dispatched) {
    mark(story_step::dispatched);
  }
}

void request_scribe::placed(const cluster::replica_id& replica) {
  mark(story_step::placed, to_string(replica));
}

void request_scribe::fetched(const engine::fetch_result& result) {
  if (result.bytes > 0 || result.error) {
    mark(story_step::fetched, {}, result);
  }
}

void request_scribe::had_output() {
  if (!std::exchange(has_output_, true)) {
    mark(story_step::first_output);
  }
}

void request_scribe::lost(std::string reason) {
  mark(story_step::lost, std::move(reason));
}

void request_scribe::mark(story_step step, std::string text, engine::fetch_result result) {
  if (story_.marks.size() < most_marks) {
    story_.marks.push_back(
        {step, std::chrono::steady_clock::now(), std::move(text), std::move(result)});
  }
}

} // namespace troupe::actors
