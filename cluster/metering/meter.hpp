#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/cost/output_predictor.hpp"
#include "cluster/metering/lease_book.hpp"
#include "cluster/metering/limit_check.hpp"
#include "cluster/metering/request_endings.hpp"
#include "cluster/metering/request_journal.hpp"
#include "cluster/metering/usage_table.hpp"
#include "cluster/types/dispatch.hpp"
#include "engine/types/request_error.hpp"

namespace troupe::cluster {

struct request_arrival {
  request_id id{};
  /// The `x-request-id` that its client gets.
  std::string label;
  std::string tenant;
  /// Otherwise it runs no model: it counts against the limits, and stays out of the ledger.
  bool is_completion = true;
  /// It serves a request that has been let in: no limit refuses it, and only its model units count.
  bool is_errand = false;
  /// Present for a second try: when its client began to wait.
  std::optional<time_point> since;
};

/// How much a request asks for: guessed before it is tokenized, and known afterwards.
struct request_size {
  struct prompt {
    std::uint64_t tokens = 0;
    /// For each of its choices.
    std::uint32_t max_output = 0;
  };

  std::vector<prompt> prompts;
  std::uint32_t choices_per_prompt = 1;
  /// Otherwise each choice runs to its `max_output`.
  bool can_end_early = true;
};

struct admission {
  /// One for each limit that the tenant has.
  std::vector<limit_reading> limits;
  std::optional<engine::request_error> refusal;
};

/// Prices one ingress's requests, holds them to their tenants' limits, tells guaranteed from best
/// effort, and accounts for what they used.
///
/// A request is charged its predicted price on admission. That is corrected when it has been
/// tokenized, when its cached tokens are known, as its output passes the prediction, and when it
/// ends. The calls for one request come in the order below; `open` and one ending are needed, and
/// all after the ending are ignored.
class meter {
public:
  explicit meter(std::uint64_t incarnation) : leases_(incarnation) {}

  void follow(const cluster_view& view, time_point now, std::chrono::milliseconds unix_time);

  void open(request_arrival arrival, time_point now);
  /// Names the endpoint of one that is not going to be admitted.
  void address(request_id id, const std::string& endpoint);
  /// A refusal ends the request.
  admission admit(request_id id, const std::string& endpoint, const request_size& guess,
                  time_point now);
  request_claim claim(request_id id, const request_size& size, std::string session, time_point now);
  void placed(request_id id, time_point now);
  /// `used` is all that it has used over all attempts, and never shrinks.
  void progress(request_id id, const token_work& used, std::uint64_t longest_choice,
                time_point now);

  /// With the number of tokens of each choice.
  void complete(request_id id, std::span<const std::uint32_t> choices, time_point now);
  void cancel(request_id id, time_point now);
  void fail(request_id id, const engine::request_error& error, time_point now);
  /// Another request takes its place, so it is left out of the counts.
  void withdraw(request_id id, time_point now);

  void decided(attempt_id attempt, route_decision decision);
  /// As in `request_journal`.
  [[nodiscard]] std::vector<request_record> find(std::string_view label, time_point now) const;
  [[nodiscard]] const request_record* record_of(request_id id) const { return journal_.find(id); }

  /// What has been used since the last call.
  std::vector<usage_row> take_usage();
  request_endings take_endings() { return std::exchange(endings_, {}); }
  [[nodiscard]] const endpoint_prices& prices() const { return prices_; }
  [[nodiscard]] lease_book& leases() { return leases_; }

private:
  /// For each `allowance_kind`.
  using amounts = std::array<double, 4>;

  struct open_request {
    request_record& record;
    bool is_completion = true;
    bool can_end_early = true;
    time_point arrived;
    std::optional<time_point> placed;
    std::optional<time_point> first_output;
    std::uint64_t longest_choice = 0;
    amounts charged{};
    bool is_errand = false;
  };

  open_request* find_open(request_id id);
  /// Sets what the request is expected to use, and returns the most output of any choice in that.
  std::uint32_t predict(request_record& record, const request_size& size);
  /// At estimated prices if there are no others, and at none without those.
  [[nodiscard]] work_cost price_of(const std::string& endpoint, const token_work& work) const;
  /// The part of that price which brings it up to the endpoint's least.
  [[nodiscard]] double surcharge(const std::string& endpoint, const token_work& work) const;
  [[nodiscard]] amounts amounts_of(const request_record& record, const token_work& work) const;
  void charge(open_request& request, const amounts& due, time_point now);
  void book_work(request_record& record, const token_work& used, time_point now);
  void end(open_request& request, request_outcome outcome, time_point now);
  [[nodiscard]] usage_key key_of(const request_record& record, time_point now) const;
  [[nodiscard]] std::chrono::milliseconds unix_time_at(time_point time) const;

  lease_book leases_;
  request_journal journal_;
  usage_table usage_;
  request_endings endings_;
  std::map<std::string, endpoint_terms, std::less<>> terms_;
  endpoint_prices prices_;
  /// By tenant and endpoint.
  std::map<std::pair<std::string, std::string>, output_predictor> predictors_;
  std::unordered_map<request_id, open_request> open_;
  /// From the steady clock's epoch to that of the calendar.
  duration unix_offset_{};
};

} // namespace troupe::cluster
