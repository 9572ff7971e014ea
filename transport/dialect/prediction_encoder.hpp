#pragma once

#include <functional>
#include <string>
#include <utility>

#include "engine/types/prediction.hpp"
#include "transport/dialect/job_codec.hpp"
#include "transport/dialect/refusal.hpp"

namespace troupe::transport {

/// One protocol's reply to one request. Throws `engine::request_error`.
using prediction_writer = std::function<http::response(const engine::prediction&)>;

/// Its size is that of its text in tokens, or else its rows.
engine::opaque_job prediction_job(const engine::prediction_request& request);

/// For the output of a `prediction_job`, which is never streamed.
class prediction_encoder final : public job_encoder {
public:
  prediction_encoder(prediction_writer write, error_wording wording)
      : write_(std::move(write)), wording_(wording) {}

  std::string add(engine::job_output output) override;
  void restart() override { payload_.clear(); }
  http::response finish() override;

  [[nodiscard]] std::string interrupt(const engine::request_error& error) const override {
    return openai::error_event(error);
  }

  [[nodiscard]] http::response refuse(const engine::request_error& error) const override {
    return refusal(error, wording_);
  }

private:
  prediction_writer write_;
  error_wording wording_;
  std::string payload_;
};

} // namespace troupe::transport
