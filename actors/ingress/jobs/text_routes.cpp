#include <stdexcept>
#include <utility>

#include "actors/ingress/jobs/job_routes.hpp"
#include "actors/ingress/jobs/job_start.hpp"
#include "engine/types/rows.hpp"
#include "transport/text_tasks/embeddings.hpp"
#include "transport/text_tasks/rerank.hpp"

namespace troupe::actors {
namespace {

namespace text_tasks = transport::text_tasks;
using engine::encoder_task;

const engine::encoder_model& encoder_of(const served_endpoint& endpoint, encoder_task task,
                                        const call& incoming) {
  const auto* encoder = std::get_if<engine::encoder_model>(&endpoint.reader);
  if (encoder == nullptr || encoder->task() != task) {
    throw endpoint.wrong_route(incoming.request.path);
  }
  return *encoder;
}

std::size_t bytes_in(const std::vector<std::string>& texts) {
  std::size_t bytes = 0;
  for (const std::string& text : texts) {
    bytes += text.size();
  }
  return bytes;
}

const engine::tensor& sole_output(const engine::prediction& answer, std::size_t rows) {
  if (answer.outputs.size() != 1 || engine::row_count(answer) != rows ||
      answer.outputs.front().type != engine::element_type::float32) {
    throw std::runtime_error("it is not one tensor of float32 with a row for each input");
  }
  return answer.outputs.front();
}

engine::encoded_rows read_inputs(const text_tasks::embedding_request& request,
                                 const served_endpoint& endpoint, call& incoming) {
  const engine::encoder_model& encoder = encoder_of(endpoint, encoder_task::embed, incoming);
  const engine::length_policy lengths{.may_cut = request.may_cut, .max_tokens = request.max_tokens};
  if (request.token_ids.empty()) {
    admit_text(incoming, endpoint, bytes_in(request.texts));
    return encoder.embed(request.texts, lengths);
  }
  std::uint64_t tokens = 0;
  for (const std::vector<engine::token_id>& row : request.token_ids) {
    tokens += row.size();
  }
  admit_job(incoming, endpoint, tokens);
  return encoder.embed(request.token_ids, lengths);
}

} // namespace

void embed(const route_context& context, call& incoming) {
  if (pass_if_outside(context, incoming, transport::openai_route::embeddings)) {
    return;
  }
  const text_tasks::embedding_request request =
      text_tasks::decode_embeddings(std::move(incoming.request.body));
  const std::shared_ptr<const served_endpoint> endpoint =
      context.directory.find(request.model, incoming.scope);
  const engine::prediction_request input = read_inputs(request, *endpoint, incoming).request;
  engine::opaque_job job = transport::prediction_job(input);
  auto write = [format = request.format, name = endpoint->view.name, rows = input.row_tokens.size(),
                tokens = job.size](const engine::prediction& answer) {
    return text_tasks::encode_embeddings(sole_output(answer, rows), format, name, tokens);
  };
  start_prediction(context, incoming, *endpoint, std::move(job), std::move(write));
}

void rerank(const route_context& context, call& incoming) {
  if (pass_if_outside(context, incoming, transport::openai_route::rerank)) {
    return;
  }
  text_tasks::rerank_request request = text_tasks::decode_rerank(std::move(incoming.request.body));
  const std::shared_ptr<const served_endpoint> endpoint =
      context.directory.find(request.model, incoming.scope);
  const engine::encoder_model& encoder = encoder_of(*endpoint, encoder_task::score, incoming);
  const std::vector<std::string> documents = std::exchange(request.documents, {});
  admit_text(incoming, *endpoint, bytes_in(documents) + (documents.size() * request.query.size()));
  engine::encoded_rows input =
      encoder.rerank(request.query, documents,
                     {.may_cut = true, .max_document_tokens = request.max_tokens_per_doc});
  engine::opaque_job job = transport::prediction_job(input.request);
  auto write = [request = std::move(request), id = to_text(incoming.id), name = endpoint->view.name,
                rows = documents.size(), tokens = job.size,
                cut = std::move(input.cut_rows)](const engine::prediction& answer) {
    return text_tasks::encode_rerank(sole_output(answer, rows), request, id, name, tokens, cut);
  };
  start_prediction(context, incoming, *endpoint, std::move(job), std::move(write));
}

} // namespace troupe::actors
