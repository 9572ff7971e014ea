#pragma once

#include <memory>
#include <optional>
#include <string>

#include "actors/accounts/node_meter.hpp"
#include "actors/ingress/return_address.hpp"
#include "engine/completion/completion_progress.hpp"

namespace troupe::actors {

/// One request's account at its node's meter. Copies share it, and if the last goes before the
/// request has ended, that counts as a failure. Its scribe then gets its record. One made without a
/// meter does nothing.
class request_tab {
public:
  request_tab() = default;
  request_tab(std::shared_ptr<node_meter> owner, cluster::request_arrival arrival,
              std::shared_ptr<request_scribe> scribe = nullptr);

  /// For a request that is refused before it could be admitted.
  void address(const std::string& endpoint) const;
  /// Before any tokenizing. Gives `client` the headers that tell of its limits, and throws
  /// `engine::request_error` if one of them is reached. Null: it asks for no model work.
  void admit(const std::string& endpoint, const engine::completion_request* request,
             return_address& client) const;
  [[nodiscard]] cluster::request_claim claim(const engine::completion_plan& plan,
                                             std::string session) const;
  void placed() const;
  void advance(const engine::completion_progress& progress) const;

  // The same for a job, which knows its own size.
  void admit_job(const std::string& endpoint, const cluster::request_size& guess,
                 return_address& client) const;
  [[nodiscard]] cluster::request_claim claim_job(const cluster::request_size& size,
                                                 std::string session) const;
  void advance_job(const cluster::token_work& used) const;

  // The first of these ends it. Null: it has had no model work.
  void complete(const engine::completion_progress* progress) const;
  void complete_job(std::uint64_t output_tokens) const;
  void cancel(const engine::completion_progress* progress) const;
  void fail(const engine::request_error& error) const;

  /// From now on `fail` only notes its error, until one of the last two is called.
  void hold_failure() const;
  [[nodiscard]] std::optional<engine::request_fault> held_fault() const;
  void release_failure() const;
  /// It is neither charged nor counted, since the request is started over.
  void withdraw() const;

private:
  struct account;

  template <class Use>
  void tell(const Use& use) const;

  std::shared_ptr<account> account_;
};

} // namespace troupe::actors
