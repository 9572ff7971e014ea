#pragma once

#include <memory>
#include <utility>

#include "actors/ingress/client_stream.hpp"
#include "actors/ingress/exchange.hpp"
#include "actors/ingress/request_tab.hpp"
#include "engine/completion/completion_progress.hpp"

namespace troupe::actors {

/// A completion by our own engine, which any replica can take up at any token.
class completion_exchange final : public exchange {
public:
  completion_exchange(std::unique_ptr<engine::completion_progress> progress, client_stream client,
                      request_tab tab = {})
      : progress_(std::move(progress)), client_(std::move(client)), tab_(std::move(tab)) {}

  std::vector<engine::sequence_request> begin_attempt() override {
    return progress_->begin_attempt();
  }

  [[nodiscard]] std::vector<engine::sequence_request> remainders() const override {
    return progress_->remainders();
  }

  void placed(const cluster::replica_id& replica) override;
  delivery deliver(std::uint32_t sequence, const engine::sequence_update& update) override;
  void fail(const engine::request_error& error) override;
  void cancel() override { tab_.cancel(progress_.get()); }

  [[nodiscard]] transport::http::reply* reply() const override { return &client_.reply(); }

private:
  std::unique_ptr<engine::completion_progress> progress_;
  client_stream client_;
  request_tab tab_;
};

} // namespace troupe::actors
