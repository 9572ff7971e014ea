#include "actors/ingress/stages/guarded_completion.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <span>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "actors/ingress/stages/errand.hpp"
#include "engine/guard/guard_gate.hpp"
#include "engine/guard/guard_question.hpp"
#include "transport/dialect/prediction_encoder.hpp"
#include "transport/wire/prediction_messages.hpp"

namespace troupe::actors {
namespace {

using config::guard_settings;
using config::guard_side;
using engine::check_id;
using engine::request_error;
using engine::request_fault;

/// Of one request, however many choices it has and however much they echo.
constexpr std::size_t checks_at_once = 8;

guard_side side_of(check_id check) {
  return check.choice ? guard_side::output : guard_side::input;
}

engine::guard_question question_for(const served_endpoint& classifier, const guard_settings& guard,
                                    std::span<const std::string> texts) {
  if (const auto* encoder = std::get_if<engine::encoder_model>(&classifier.reader)) {
    return {*encoder, guard.label, texts};
  }
  if (const auto* signature = std::get_if<engine::signature>(&classifier.reader)) {
    return {*signature, guard.label, texts};
  }
  throw engine::guard_misfit("is not a classifier of text");
}

/// A completion and its checks, which may end after it. Once it has started, only the ingress
/// actor's thread uses it.
class guarded_stream : public std::enable_shared_from_this<guarded_stream> {
public:
  guarded_stream(route_context context, const call& incoming, guarded_completion& parts)
      : context_(std::move(context)),
        id_(parts.request.id),
        endpoint_(parts.request.endpoint),
        sender_{incoming.client.request_id, incoming.tenant, incoming.client.scribe},
        tab_(incoming.tab),
        progress_(std::move(parts.progress)),
        client_(std::move(parts.client)),
        guards_(std::move(parts.guards)),
        gate_({progress_->choices().size(), true, parts.checks_output}) {}

  [[nodiscard]] engine::completion_progress& progress() const { return *progress_; }
  [[nodiscard]] transport::http::reply& reply() const { return client_.reply(); }
  [[nodiscard]] bool is_over() const { return is_over_; }

  /// Returns the errands to start. Guards of output are asked about nothing, so that one that
  /// cannot work refuses the request before it has run.
  request_intake::group check_input(std::span<const std::string> texts) {
    ask({}, texts);
    return std::exchange(unsent_, {});
  }

  void placed(const cluster::replica_id& replica) {
    client_.set_replica(replica);
    tab_.placed();
  }

  void add(engine::choice_delta delta) {
    tab_.advance(*progress_);
    gate_.add(std::move(delta));
    act();
  }

  void fail(const request_error& error) {
    if (!is_over_) {
      tab_.fail(error);
      client_.fail(error);
      close();
    }
  }

  void cancel() {
    if (!is_over_) {
      tab_.cancel(progress_.get());
      close();
    }
  }

private:
  void ask(check_id check, std::span<const std::string> texts) {
    // It counts as one more, so that the check cannot pass before all guards have been asked.
    awaited_[check] = 1;
    for (const guard_settings& guard : guards_) {
      const bool reads_it = guard.reads(side_of(check));
      if (!is_over_ && (reads_it || !check.choice)) {
        with_guard(check, guard,
                   [&] { send(check, guard, texts.first(reads_it ? texts.size() : 0)); });
      }
    }
    pass(check);
  }

  void send(check_id check, const guard_settings& guard, std::span<const std::string> texts) {
    const auto classifier = context_.directory.find(guard.endpoint);
    engine::guard_question question = question_for(*classifier, guard, texts);
    const engine::prediction_request rows = question.take_rows();
    if (rows.inputs.empty()) {
      return;
    }
    auto done = [self = shared_from_this(), check, &guard, question](errand::outcome result) {
      self->hear(check, guard, question, std::move(result));
    };
    unsent_.push_back(accept_errand(context_, sender_,
                                    {.endpoint = classifier->view.name,
                                     .model = classifier->view.key(),
                                     .revision = classifier->view.revision,
                                     .job = transport::prediction_job(rows),
                                     .patience = std::chrono::ceil<std::chrono::milliseconds>(
                                         std::chrono::duration<double>(guard.timeout_seconds)),
                                     .done = std::move(done)}));
    errands_[{check, &guard}] = unsent_.back().id;
    ++awaited_.at(check);
  }

  void hear(check_id check, const guard_settings& guard, const engine::guard_question& question,
            errand::outcome result) {
    errands_.erase({check, &guard});
    if (is_over_) {
      return;
    }
    with_guard(check, guard, [&] {
      if (const auto* error = std::get_if<request_error>(&result)) {
        throw engine::request_error(*error);
      }
      judge(check, guard,
            question.score_in(transport::wire::decode_prediction(std::get<std::string>(result))));
    });
    pass(check);
    act();
  }

  void judge(check_id check, const guard_settings& guard, double score) {
    const bool blocks = score >= guard.threshold;
    count(check, guard, blocks ? "blocked" : "passed");
    if (blocks) {
      spdlog::info(
          "guard {} blocks the {} of request {}: its score is {:.3g}, and the threshold {}",
          guard.endpoint, check.choice ? "output" : "input", to_text(id_), score, guard.threshold);
      awaited_.erase(check);
      gate_.judge(check, false);
    }
  }

  /// One guard has no objection.
  void pass(check_id check) {
    if (const auto found = awaited_.find(check); found != awaited_.end() && --found->second == 0) {
      awaited_.erase(found);
      gate_.judge(check, true);
    }
  }

  /// A guard that is named wrongly never fails open: it would pass everything, and nobody would
  /// know.
  template <class Work>
  void with_guard(check_id check, const guard_settings& guard, const Work& work) {
    try {
      work();
    } catch (const engine::guard_misfit& misfit) {
      count(check, guard, "failed_closed");
      fail({request_fault::unreachable, "",
            fmt::format("The endpoint '{}' cannot be a guard of '{}': it {}.", guard.endpoint,
                        endpoint_, misfit.what())});
    } catch (const std::runtime_error& error) {
      count(check, guard, guard.fails_open ? "failed_open" : "failed_closed");
      if (!guard.fails_open) {
        fail(without_verdict(guard, error));
      }
    }
  }

  /// It says nothing about the revision of the LLM, and names no endpoint but the guard.
  static request_error without_verdict(const guard_settings& guard,
                                       const std::runtime_error& cause) {
    const auto* known = dynamic_cast<const request_error*>(&cause);
    const bool is_overload = known != nullptr && known->fault() == request_fault::overloaded;
    const bool is_absent = known != nullptr && known->fault() == request_fault::unknown_model;
    return {is_overload ? request_fault::overloaded : request_fault::unreachable, "",
            fmt::format("The guard '{}' gave no verdict. {}", guard.endpoint,
                        is_absent ? "It does not exist." : cause.what()),
            known != nullptr ? known->retry_after() : std::nullopt};
  }

  void count(check_id check, const guard_settings& guard, std::string_view outcome) const {
    context_.metrics.count_check(endpoint_, guard.endpoint, side_of(check), outcome);
  }

  void act() {
    while (!is_over_ && awaited_.size() < checks_at_once) {
      const std::optional<engine::output_window> window = gate_.take_window();
      if (!window) {
        break;
      }
      ask(window->id, {&window->text, 1});
    }
    if (is_over_) {
      return;
    }
    for (accepted_request& request : std::exchange(unsent_, {})) {
      context_.intake.add(std::move(request));
    }
    context_.intake.flush();
    for (const engine::choice_delta& delta : gate_.take_deltas()) {
      client_.add(delta);
    }
    if (gate_.is_over()) {
      // First, so that a client that has its answer finds it counted.
      progress_->finished() ? tab_.complete(progress_.get()) : tab_.cancel(progress_.get());
      client_.finish(progress_->usage());
      close();
    }
  }

  void close() {
    is_over_ = true;
    for (const accepted_request& request : std::exchange(unsent_, {})) {
      request.work->cancel();
    }
    for (const auto& [question, id] : std::exchange(errands_, {})) {
      context_.intake.recall(id);
    }
    context_.intake.recall(id_);
  }

  route_context context_;
  cluster::request_id id_;
  std::string endpoint_;
  errand_sender sender_;
  request_tab tab_;
  std::unique_ptr<engine::completion_progress> progress_;
  client_stream client_;
  const std::vector<guard_settings> guards_;
  engine::guard_gate gate_;
  /// How many guards have yet to pass each.
  std::map<check_id, std::size_t> awaited_;
  std::map<std::pair<check_id, const guard_settings*>, cluster::request_id> errands_;
  request_intake::group unsent_;
  bool is_over_ = false;
};

class guarded_exchange final : public exchange {
public:
  explicit guarded_exchange(std::shared_ptr<guarded_stream> stream) : stream_(std::move(stream)) {}

  std::vector<engine::sequence_request> begin_attempt() override {
    return stream_->progress().begin_attempt();
  }

  [[nodiscard]] std::vector<engine::sequence_request> remainders() const override {
    return stream_->progress().remainders();
  }

  void placed(const cluster::replica_id& replica) override { stream_->placed(replica); }

  delivery deliver(std::uint32_t sequence, const engine::sequence_update& update) override {
    // Its recall is still on its way.
    if (stream_->is_over()) {
      throw request_error(request_fault::invalid, "", "A guard has ended the request.");
    }
    std::optional<engine::choice_delta> delta = stream_->progress().apply(sequence, update);
    if (!delta) {
      return {};
    }
    const bool stops_sequence = delta->end && !update.end;
    stream_->add(std::move(*delta));
    return {update.tokens.size(), stops_sequence, stream_->progress().finished()};
  }

  void fail(const request_error& error) override { stream_->fail(error); }
  void cancel() override { stream_->cancel(); }
  [[nodiscard]] transport::http::reply* reply() const override { return &stream_->reply(); }

private:
  std::shared_ptr<guarded_stream> stream_;
};

} // namespace

void start_guarded(const route_context& context, const call& incoming, guarded_completion parts) {
  const auto stream = std::make_shared<guarded_stream>(context, incoming, parts);
  request_intake::group checks = stream->check_input(parts.input);
  if (stream->is_over()) {
    return;
  }
  parts.request.work = std::make_unique<guarded_exchange>(stream);
  context.intake.add(std::move(parts.request));
  for (accepted_request& check : checks) {
    context.intake.add(std::move(check));
  }
}

} // namespace troupe::actors
