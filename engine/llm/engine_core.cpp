#include "engine/llm/engine_core.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/batching/step_size.hpp"

namespace troupe::engine {
namespace {

kv_layout layout_of(const replica_facts& facts) {
  return {.weights_id = facts.weights_id,
          .numerics_id = std::string(numerics_of_blocks(facts.numerics_id)),
          .block_tokens = block_tokens,
          .block_bytes = facts.kv_block_bytes};
}

} // namespace

engine_core::engine_core(core_settings settings, block_mover& mover)
    : speculates_(settings.speculates),
      limits_(limits_for(settings.facts, settings.step_tokens)),
      scheduler_(limits_),
      terms_{scheduler_, mover, layout_of(settings.facts), std::move(settings.random),
             std::move(settings.on_stage)} {}

void engine_core::take(engine_input input, transfer_time now) {
  std::visit([&](auto& details) { on(std::move(details), now); }, input);
}

void engine_core::tick(transfer_time now) {
  if (now < next_tick_) {
    return;
  }
  next_tick_ = now + lease_renewal;
  inbound_.tick(now);
  outbound_.tick(now);
  terms_.journal.tick(now);
  has_ticked_ = true;
}

// A sequence in the queue may have a source.
bool engine_core::needs_ticks() const {
  return transfers() > 0 || !scheduler_.idle() || terms_.journal.needs_ticks();
}

const step_batch* engine_core::begin_step() {
  const step_batch& batch = scheduler_.schedule();
  step_ = size_of(batch);
  is_step_held_up_ = scheduler_.is_held_up();
  excused_ = scheduler_.excused();
  return batch.segments.empty() ? nullptr : &batch;
}

void engine_core::end_step(std::vector<scored_token> results, const step_timing& timing) {
  gather(scheduler_.apply(std::move(results)));
  step_ = {};
  report_.step = timing;
  report_.was_held_up = is_step_held_up_;
  report_.excused = std::move(excused_);
}

void engine_core::abandon_step() {
  scheduler_.take_back();
  step_ = {};
  report_.was_interrupted = true;
}

void engine_core::set_costs(const step_costs& costs) {
  scheduler_.set_costs(costs);
  if (speculates_) {
    scheduler_.start_guessing();
  }
  report_.costs = costs;
}

std::optional<engine_report> engine_core::take_report(transfer_time now) {
  outbound_.settle(now);
  inbound_.settle(now);
  gather({});
  report_.letters = std::exchange(terms_.outbox, {});
  const bool has_ticked = std::exchange(has_ticked_, false);
  if (terms_.journal.take_change() || has_ticked) {
    std::vector<transfer_view> under_way = inbound_.views();
    std::ranges::move(outbound_.views(), std::back_inserter(under_way));
    if (kv_status status = terms_.journal.status(std::move(under_way)); status != reported_kv_) {
      reported_kv_ = status;
      report_.kv = std::move(status);
    }
  }
  report_.load = scheduler_.load();
  report_.load.transfers = static_cast<std::uint32_t>(transfers());
  const bool has_shrunk = std::exchange(has_cancelled_, false) && report_.load != reported_load_;
  if (!has_shrunk && !report_.step && report_.updates.empty() && report_.letters.empty() &&
      !report_.kv && !report_.costs && !report_.was_interrupted) {
    return std::nullopt;
  }
  reported_load_ = report_.load;
  return std::exchange(report_, {});
}

engine_pulse engine_core::pulse(bool is_idle) const {
  return {.is_idle = is_idle,
          .step = step_,
          .prompt_tokens_per_step = limits_.step_tokens - limits_.max_running,
          .is_held_up = transfers() > 0 || !scheduler_.excused().empty()};
}

std::vector<block_id> engine_core::take_discardable() {
  return terms_.mover.pins_pool() ? std::vector<block_id>() : scheduler_.take_discardable();
}

void engine_core::on(submit_order order, transfer_time /*now*/) {
  if (auto ended = scheduler_.submit(order.id, std::move(order.request))) {
    report_.updates.push_back(std::move(*ended));
  }
}

void engine_core::on(cancel_order order, transfer_time /*now*/) {
  scheduler_.cancel(order.id);
  has_cancelled_ = true;
}

void engine_core::on(probe_order order, transfer_time /*now*/) {
  scheduler_.probe(order.id);
}

void engine_core::on(const addressed_letter& mail, transfer_time now) {
  inbound_.read(mail, now);
  outbound_.read(mail, now);
}

void engine_core::on(const peer_loss& loss, transfer_time now) {
  terms_.journal.forget(loss.peer);
  inbound_.lose(loss.peer, now);
  outbound_.lose(loss.peer, now);
}

void engine_core::on(const mover_event& event, transfer_time now) {
  inbound_.moved(event, now);
  outbound_.moved(event, now);
}

// News of a fetch goes before its sequence's tokens.
void engine_core::gather(std::vector<sequence_update> updates) {
  std::ranges::move(scheduler_.take_news(), std::back_inserter(report_.updates));
  std::ranges::move(updates, std::back_inserter(report_.updates));
}

} // namespace troupe::engine
