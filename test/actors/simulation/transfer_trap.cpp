#include "test/actors/simulation/transfer_trap.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace troupe::test::simulation {

std::string_view name_of(transfer_moment moment) {
  if (const auto* work = std::get_if<sender_work>(&moment)) {
    return *work == sender_work::queued ? "queued" : "computing";
  }
  constexpr std::array stages{"asking",    "receiving", "received", "sealed",
                              "accepting", "sending",   "sealing"};
  return stages.at(static_cast<std::size_t>(std::get<engine::transfer_stage>(moment)));
}

transfer_trap::transfer_trap(worker_hooks& hooks, engine::transfer_purpose purpose,
                             transfer_moment moment,
                             std::function<void(const transfer_ends&)> spring)
    : purpose_(purpose), moment_(moment), spring_(std::move(spring)) {
  hooks = {.on_submit = std::bind_front(&transfer_trap::see_request, this),
           .on_step = std::bind_front(&transfer_trap::see_step, this),
           .on_stage = std::bind_front(&transfer_trap::see_stage, this)};
}

void transfer_trap::aim(std::uint64_t request, std::vector<engine::token_id> prompt) {
  request_ = request;
  prompt_ = std::move(prompt);
  sender_.reset();
}

void transfer_trap::see_request(const simulated_process& worker,
                                const engine::sequence_request& request) {
  if (request.sampling.seed != request_) {
    return;
  }
  host_ = worker.name;
  is_queued_ = false;
  sender_.reset();
  if (request.source && request.source->purpose == purpose_) {
    sender_ = request.source->peer;
  }
}

void transfer_trap::see_step(const simulated_process& worker, const engine::step_batch& batch) {
  if (worker.name != sender_) {
    return;
  }
  const auto chunk = std::ranges::find_if(batch.segments, [this](const engine::segment& each) {
    return each.tokens.size() > 1 && is_of_prompt(each.tokens, each.first_position);
  });
  if (chunk != batch.segments.end()) {
    is_queued_ = false;
    if (chunk->first_position > 0) {
      reach(sender_work::computing);
    }
  } else if (is_queued_) {
    reach(sender_work::queued);
  }
}

void transfer_trap::see_stage(const simulated_process& worker, engine::transfer_stage stage,
                              std::span<const engine::token_id> tokens) {
  const bool is_senders = stage >= engine::transfer_stage::accepting;
  if (sender_ && worker.name == (is_senders ? *sender_ : host_) && is_of_prompt(tokens, 0)) {
    is_queued_ = stage == engine::transfer_stage::accepting;
    reach(stage);
  }
}

// The tokens of a stream that moves go on past its prompt.
bool transfer_trap::is_of_prompt(std::span<const engine::token_id> tokens,
                                 std::size_t position) const {
  if (position >= prompt_.size()) {
    return false;
  }
  const std::size_t common = std::min(tokens.size(), prompt_.size() - position);
  return std::ranges::equal(tokens.first(common), std::span(prompt_).subspan(position, common));
}

void transfer_trap::reach(transfer_moment moment) {
  if (moment == moment_ && !std::exchange(has_sprung_, true)) {
    spring_({sender_.value(), host_});
  }
}

} // namespace troupe::test::simulation
