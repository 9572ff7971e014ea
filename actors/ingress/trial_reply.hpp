#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "actors/ingress/call.hpp"
#include "actors/ingress/trial_book.hpp"

namespace troupe::actors {

/// A first try at a request, of which its client has seen nothing.
struct failed_try {
  revision_pick pick;
  engine::request_fault fault{};
  transport::http::response refusal;
  cluster::time_point began;
};

/// Stands between a request and its client during a rollout. It times the answer, and if the first
/// try ends in an error it keeps that back and has the request read and run anew by the other
/// revision. So a bad revision is found out without failing anybody, whatever the two models take.
class trial_reply final : public transport::http::reply {
public:
  struct wiring {
    const endpoint_directory& directory;
    trial_book& book;
    /// Starts the second try. Any thread may call it. Empty: there is to be none.
    std::function<void(failed_try)> try_again;
  };

  /// Puts one in the place of the call's reply. `first` is present for a second try.
  static void insert_into(call& incoming, wiring links, std::optional<failed_try> first);

  trial_reply(const call& incoming, wiring links, std::optional<failed_try> first);

  void send(transport::http::response whole) override;
  void begin_stream(const std::vector<transport::http::header>& headers) override;
  void write(std::string_view bytes) override { client_->write(bytes); }
  void finish() override;
  void on_abandoned(std::function<void()> notice) override {
    client_->on_abandoned(std::move(notice));
  }
  [[nodiscard]] bool abandoned() const override { return client_->abandoned(); }

private:
  [[nodiscard]] bool deserves_another_try(engine::request_fault fault) const;
  [[nodiscard]] bool is_to_blame(engine::request_fault fault) const;
  void count_success() const;

  std::shared_ptr<reply> client_;
  request_tab tab_;
  std::shared_ptr<const revision_pick> pick_;
  wiring links_;
  std::optional<failed_try> first_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

} // namespace troupe::actors
