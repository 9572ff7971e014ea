#include "test/actors/simulation/clients.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "actors/ingress/completion_exchange.hpp"
#include "test/support/models.hpp"
#include "test/support/toy_executor.hpp"

namespace troupe::test::simulation {
namespace {

/// Its token ids are bytes, like those of the toy model.
const engine::tokenizer& byte_tokenizer() {
  static const engine::text_model model({.folder = tiny_model("llama")});
  return model.tokenizer();
}

void append(engine::choice_delta& sum, const engine::choice_delta& delta) {
  sum.text += delta.text;
  sum.tokens.insert(sum.tokens.end(), delta.tokens.begin(), delta.tokens.end());
  sum.end = delta.end;
}

/// Each of the toy model's log probabilities is a hash of all that came before, so asking for them
/// shows any token that is lost, repeated or computed from the wrong history.
engine::completion_plan completion_for(const request_plan& plan, std::uint64_t number,
                                       timeline& time) {
  const std::uint32_t shared_start = time.below(40);
  engine::sequence_request sequence{
      .prompt = joined(text(shared_start, 0), text(8, static_cast<std::uint32_t>(number) + 1)),
      .sampling = {.seed = number},
      .max_tokens = plan.max_tokens,
      .top_logprobs = 0};
  if (!plan.prompt.empty()) {
    sequence.prompt = plan.prompt;
  }
  if (plan.holds) {
    sequence.prompt.push_back(static_cast<engine::token_id>(*plan.holds));
  }
  engine::completion_plan completion{.prompts = {{std::move(sequence)}},
                                     .choices_per_prompt = plan.choices};
  if (plan.has_stop_strings) {
    completion.stop_strings = {"a", "b", "c", "d"};
  }
  return completion;
}

void work_out_answer(const engine::completion_plan& completion, clients::request& entry) {
  engine::completion_progress undisturbed(byte_tokenizer(), completion);
  std::uint32_t choice = 0;
  for (const engine::sequence_request& sequence : undisturbed.begin_attempt()) {
    const outcome whole = toy_executor::expected(sequence);
    append(entry.expected.emplace_back(),
           undisturbed.apply(choice++, {.tokens = whole.tokens, .end = whole.end}).value());
  }
  entry.expected_usage = undisturbed.usage();
  entry.received.resize(choice);
}

} // namespace

class clients::connection final : public transport::http::reply {
public:
  connection(clients& all, std::uint64_t number, const front_door& door)
      : all_(all), number_(number), door_(door) {}
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;

  ~connection() override {
    if (entry().has_ended) {
      return;
    }
    if (door_.is_open && !entry().has_left) {
      all_.complain(number_, "was dropped by an ingress that lives on");
    }
    all_.end(number_, entry().has_left ? "left by its client" : "lost with its ingress");
  }

  void send(transport::http::response /*whole*/) override { finish(); }

  void begin_stream(const std::vector<transport::http::header>& headers) override {
    for (const auto& [name, value] : headers) {
      if (name == "x-troupe-replica") {
        entry().replica = value;
      }
    }
  }

  void write(std::string_view /*bytes*/) override {}
  void finish() override { all_.end(number_, entry().has_succeeded ? "answered" : "refused"); }
  void on_abandoned(std::function<void()> /*notice*/) override {}
  [[nodiscard]] bool abandoned() const override { return entry().has_left; }

private:
  [[nodiscard]] request& entry() const { return all_.requests_[number_]; }

  clients& all_;
  std::uint64_t number_;
  const front_door& door_;
};

class clients::encoder final : public transport::completion_encoder {
public:
  encoder(clients& all, std::uint64_t number)
      : all_(all), number_(number), entry_(all.requests_[number]) {}

  std::string add(const engine::choice_delta& delta) override {
    if (entry_.has_ended || entry_.received.at(delta.choice).end) {
      all_.complain(number_, "got output after its end");
    }
    append(entry_.received[delta.choice], delta);
    return {};
  }

  std::string finish(const engine::token_usage& usage) override {
    entry_.has_succeeded = true;
    if (entry_.received != entry_.expected) {
      all_.complain(number_, "got another answer than an undisturbed one");
    }
    if (usage.prompt_tokens != entry_.expected_usage.prompt_tokens ||
        usage.completion_tokens != entry_.expected_usage.completion_tokens) {
      all_.complain(number_, "got another usage than an undisturbed one");
    }
    return {};
  }

  /// No outage of a run is as long as an ingress waits, so only poison may fail.
  [[nodiscard]] std::string interrupt(const engine::request_error& error) const override {
    if (!entry_.plan.holds || error.fault() != engine::request_fault::quarantined) {
      all_.complain(number_, fmt::format("failed: {}", error.what()));
    }
    return {};
  }

  [[nodiscard]] transport::http::response refuse(
      const engine::request_error& error) const override {
    return transport::http::json_response(interrupt(error));
  }

private:
  clients& all_;
  std::uint64_t number_;
  request& entry_;
};

std::uint64_t clients::send(front_door& door, const request_plan& plan) {
  const std::uint64_t number = requests_.size();
  const cluster::request_id id{number};
  engine::completion_plan completion = completion_for(plan, number, time_);
  work_out_answer(completion, requests_.emplace_back(request{plan, &door}));
  time_.note(fmt::format("request {} for {} x {} tokens{}{} goes to {}", number, plan.choices,
                         plan.max_tokens,
                         plan.prompt.empty() ? "" : fmt::format(" after {}", plan.prompt.size()),
                         plan.holds ? ", with poison," : "", door.view->self));
  door.submit(
      {.id = id,
       .endpoint = endpoint_name,
       .model = model_name,
       .work = std::make_unique<actors::completion_exchange>(
           std::make_unique<engine::completion_progress>(byte_tokenizer(), std::move(completion)),
           actors::client_stream({std::make_shared<connection>(*this, number, door)},
                                 std::make_unique<encoder>(*this, number), true))});
  if (plan.patience) {
    time_.after(*plan.patience, [this, number] { hang_up(number); });
  }
  return number;
}

void clients::hang_up(std::uint64_t number) {
  if (request& entry = requests_.at(number); !entry.has_ended) {
    entry.has_left = true;
    entry.door->hang_up(cluster::request_id{number});
  }
}

std::optional<std::uint64_t> clients::unanswered() const {
  const auto found = std::ranges::find(requests_, false, &request::has_ended);
  if (found == requests_.end()) {
    return std::nullopt;
  }
  return found - requests_.begin();
}

void clients::end(std::uint64_t number, const std::string& how) {
  if (std::exchange(requests_[number].has_ended, true)) {
    complain(number, "has ended twice");
  }
  time_.note(fmt::format("request {} is {}", number, how));
  time_.count("request " + how);
}

void clients::complain(std::uint64_t number, const std::string& words) {
  time_.violation(fmt::format("request {} {}", number, words));
}

} // namespace troupe::test::simulation
