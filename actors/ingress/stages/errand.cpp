#include "actors/ingress/stages/errand.hpp"

#include <memory>
#include <utility>

#include "actors/ingress/request_scribe.hpp"

namespace troupe::actors {
namespace {

class errand_exchange final : public exchange {
public:
  errand_exchange(engine::sequence_request request, request_tab tab,
                  std::function<void(errand::outcome)> done)
      : request_(std::move(request)), tab_(std::move(tab)), done_(std::move(done)) {}

  std::vector<engine::sequence_request> begin_attempt() override {
    payload_.clear();
    std::vector<engine::sequence_request> sequences;
    sequences.push_back(request_);
    return sequences;
  }

  void placed(const cluster::replica_id& /*replica*/) override { tab_.placed(); }

  delivery deliver(std::uint32_t /*sequence*/, const engine::sequence_update& update) override {
    if (update.output) {
      payload_ += update.output->payload;
    }
    if (update.end) {
      tab_.advance_job({.uncached_input = request_.job.value().size});
      tab_.complete_job(0);
      done_(std::move(payload_));
    }
    return {.is_answered = update.end.has_value()};
  }

  void fail(const engine::request_error& error) override {
    tab_.fail(error);
    done_(error);
  }

  void cancel() override { tab_.cancel(nullptr); }
  [[nodiscard]] transport::http::reply* reply() const override { return nullptr; }

private:
  engine::sequence_request request_;
  request_tab tab_;
  std::function<void(errand::outcome)> done_;
  std::string payload_;
};

} // namespace

accepted_request accept_errand(const route_context& context, const errand_sender& sender,
                               errand wanted) {
  const cluster::request_id id = context.intake.next_id();
  const auto scribe =
      sender.scribe ? sender.scribe->for_errand(static_cast<std::uint64_t>(id)) : nullptr;
  const request_tab tab(context.meter,
                        {.id = id,
                         .label = sender.request_id + "+" + wanted.endpoint,
                         .tenant = sender.tenant,
                         .is_errand = true},
                        scribe);
  const cluster::request_size size{.prompts = {{wanted.job.size, 0}}, .can_end_early = false};
  return_address nobody;
  tab.admit_job(wanted.endpoint, size, nobody);
  engine::sequence_request request{.cache_scope = sender.tenant, .job = std::move(wanted.job)};
  return {
      .id = id,
      .endpoint = std::move(wanted.endpoint),
      .model = std::move(wanted.model),
      .revision = wanted.revision,
      .claim = tab.claim_job(size, ""),
      .work = std::make_unique<errand_exchange>(std::move(request), tab, std::move(wanted.done)),
      .patience = wanted.patience,
      .scribe = scribe};
}

} // namespace troupe::actors
