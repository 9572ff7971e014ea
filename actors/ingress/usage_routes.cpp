#include <algorithm>

#include <fmt/core.h>

#include "actors/accounts/node_books.hpp"
#include "actors/ingress/admin_routes.hpp"
#include "actors/recorder/recorder.hpp"
#include "cluster/metering/request_journal.hpp"
#include "transport/admin/history.hpp"
#include "transport/admin/outcomes.hpp"
#include "transport/admin/usage.hpp"
#include "transport/admin/usage_query.hpp"
#include "transport/json/json_text.hpp"
#include "transport/openai/errors.hpp"

namespace troupe::actors {
namespace {

using transport::wire::described_request;
using transport::wire::inquiry_findings;

transport::http::response usage_response(const cluster::usage_query& query,
                                         const cluster::usage_report& report) {
  if (report.is_too_long) {
    return transport::openai::error_response(engine::request_error(
        engine::request_fault::invalid, "group_by",
        fmt::format("The answer would have more than the limit of {} rows; ask for a shorter time, "
                    "longer periods, or one tenant or endpoint.",
                    cluster::max_usage_rows)));
  }
  return transport::http::json_response(transport::admin::encode_usage(query, report));
}

transport::http::response request_response(const std::string& id, inquiry_findings found) {
  if (found.requests.empty()) {
    std::string message = fmt::format(
        "No ingress remembers a request '{}'; each keeps its latest {} until it restarts.",
        transport::json::excerpt(id), cluster::journal_capacity);
    for (const auto& [node, reason] : found.usage.missing) {
      message += fmt::format(" Node {} may, but {}.", node, reason);
    }
    return transport::admin::fault_response(cluster::admin_fault::not_found, message);
  }
  std::ranges::stable_sort(found.requests, std::greater(), &described_request::unix_time);
  found.requests.resize(std::min(found.requests.size(), cluster::max_label_matches));
  std::vector<std::string> records;
  records.reserve(found.requests.size());
  for (described_request& each : found.requests) {
    records.push_back(std::move(each.json));
  }
  return transport::http::json_response(
      transport::admin::encode_request_match(records, found.usage.missing));
}

void show_history(const admin_context& context, admin_call& call) {
  cluster::require_named(call.view->desired().endpoints, "endpoint", call.name);
  call.client.send(transport::http::json_response(
      transport::admin::encode_history(context.books->history_of(call.name))));
}

void show_usage(const admin_context& context, admin_call& call) {
  const cluster::usage_query query =
      transport::admin::decode_usage_query(call.request.query, unix_time_now());
  context.accounts.send(
      inquire{{.usage = query}, [query, client = call.client](const inquiry_findings& found) {
                client.send(usage_response(query, found.usage));
              }});
}

void show_request(const admin_context& context, admin_call& call) {
  const std::string id =
      call.name.empty() ? transport::admin::decode_request_query(call.request.query) : call.name;
  context.accounts.send(
      inquire{{.request = id}, [id, client = call.client](inquiry_findings found) {
                client.send(request_response(id, std::move(found)));
              }});
}

} // namespace

std::vector<admin_route> usage_routes() {
  return {{"GET", "/endpoints/*/history", cluster::admin_role::read, show_history},
          {"GET", "/usage", cluster::admin_role::read, show_usage, true},
          {"GET", "/requests", cluster::admin_role::read, show_request, true},
          {"GET", "/requests/*", cluster::admin_role::read, show_request}};
}

} // namespace troupe::actors
