#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "actors/framework/work_queue.hpp"
#include "actors/ingress/exchange.hpp"
#include "actors/ingress/request_tab.hpp"
#include "actors/ingress/return_address.hpp"
#include "transport/dialect/job_codec.hpp"

namespace troupe::actors {

/// A prediction, or a call to an outside engine. It starts over on each replica, which it can do
/// until its client has had a part of the answer.
class job_exchange final : public exchange {
public:
  /// A long answer is encoded on `large_replies`, so that it holds up no other.
  job_exchange(engine::sequence_request request, std::unique_ptr<transport::job_encoder> encoder,
               return_address client, request_tab tab, work_queue& large_replies);

  std::vector<engine::sequence_request> begin_attempt() override;
  [[nodiscard]] bool can_resume() const override { return !answer_.client.is_streaming(); }

  void placed(const cluster::replica_id& replica) override;
  delivery deliver(std::uint32_t sequence, const engine::sequence_update& update) override;
  void fail(const engine::request_error& error) override { answer_.fail(error); }
  void cancel() override;

  [[nodiscard]] transport::http::reply* reply() const override { return &answer_.client.reply(); }

private:
  struct answer {
    std::unique_ptr<transport::job_encoder> encoder;
    answer_writer client;
    request_tab tab;
    std::uint32_t input_size = 0;
    std::uint64_t output_tokens = 0;

    void finish();
    void fail(const engine::request_error& error);
    /// Tells the account all that the job has used.
    void book_use();
  };

  engine::sequence_request request_;
  answer answer_;
  std::size_t output_bytes_ = 0;
  work_queue& large_replies_;
};

} // namespace troupe::actors
