#include <utility>

#include "actors/ingress/jobs/job_routes.hpp"
#include "actors/ingress/jobs/job_start.hpp"
#include "transport/mlflow/scoring_reply.hpp"
#include "transport/mlflow/scoring_request.hpp"

namespace troupe::actors {

namespace mlflow = transport::mlflow;

void invoke(const route_context& context, call& incoming) {
  const std::shared_ptr<const served_endpoint> endpoint =
      incoming.name.empty() ? context.directory.find_default(incoming.scope)
                            : context.directory.find(incoming.name, incoming.scope);
  const engine::signature& signature = admit_tensors(incoming, *endpoint);
  transport::http::request& request = incoming.request;
  const std::string_view content_type = request.find_header("content-type").value_or("");
  const bool takes_images = std::holds_alternative<engine::image_classifier>(endpoint->reader);
  mlflow::decoded_scoring decoded;
  if (takes_images && has_image_body(request)) {
    decoded.request.inputs.emplace_back().strings.push_back(std::move(request.body));
  } else if (takes_images && !mlflow::is_scoring_type(content_type)) {
    throw transport::http::protocol_error(
        transport::http::status::unsupported_media_type,
        request.body.empty()
            ? "The body is empty; send a JPEG, PNG, WebP or GIF file."
            : "The body is not a JPEG, PNG, WebP or GIF file, and its Content-Type is neither "
              R"("application/json" nor "text/csv".)");
  } else {
    decoded = mlflow::decode_scoring(std::move(request.body), content_type, signature);
  }
  start_typed(context, incoming, endpoint, std::move(decoded.request),
              [is_bare = decoded.is_bare](const engine::prediction& answer) {
                return mlflow::encode_scoring(answer, is_bare);
              });
}

// Anyone may ask, so it does not say why not.
void ping(const route_context& context, call& incoming) {
  bool is_ready = false;
  try {
    is_ready = context.directory.can_answer(*context.directory.find_default());
  } catch (const engine::request_error&) {
    is_ready = false;
  }
  incoming.client.send(mlflow::ping_response(is_ready));
}

} // namespace troupe::actors
