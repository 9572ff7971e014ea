#include "actors/ingress/front_desk.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "actors/ingress/answering_errors.hpp"
#include "actors/ingress/request_scribe.hpp"
#include "engine/machine/machine.hpp"
#include "transport/admin/requests.hpp"
#include "transport/http/charset.hpp"
#include "transport/http/content_coding.hpp"
#include "transport/http/cross_origin.hpp"
#include "transport/json/json_text.hpp"
#include "transport/openai/errors.hpp"
#include "transport/ui/web_page.hpp"

namespace troupe::actors {
namespace {

namespace http = transport::http;
using transport::openai::error_response;

/// Reading this much takes a few microseconds.
constexpr std::size_t quick_body_bytes = 4UL << 10U;
constexpr std::size_t small_body_bytes = 64UL << 10U;
constexpr std::size_t queue_bytes = 256UL << 20U;
constexpr std::size_t cores_per_thread = 8;
constexpr std::size_t max_admin_body_bytes = 2UL << 20U;
constexpr std::size_t admin_queue_bytes = 32UL << 20U;
constexpr std::size_t most_scrapes = 64;
constexpr std::size_t max_request_id_bytes = 128;

work_queue::settings queue_settings(std::string thread_name, int niceness) {
  return {.thread_name = std::move(thread_name),
          .threads = std::max<std::size_t>(engine::usable_cores() / cores_per_thread, 1),
          .capacity_bytes = queue_bytes,
          .niceness = niceness};
}

std::uint64_t draw_random() {
  thread_local std::mt19937_64 generator = [] {
    std::random_device device;
    std::seed_seq seeds{device(), device(), device(), device()};
    return std::mt19937_64(seeds);
  }();
  return generator();
}

/// The client's own id, if it sent one that is fit to repeat.
std::string request_id_header(const http::request& request, cluster::request_id id) {
  const std::string_view given = request.find_header("x-request-id").value_or("");
  const bool printable =
      std::ranges::all_of(given, [](char byte) { return byte >= ' ' && byte <= '~'; });
  if (!given.empty() && given.size() <= max_request_id_bytes && printable) {
    return std::string(given);
  }
  return to_text(id);
}

http::response wrong_method(const http::request& request, std::vector<std::string_view> methods,
                            transport::error_wording wording = nullptr) {
  http::response response = transport::refusal(
      http::protocol_error(
          http::status::method_not_allowed,
          fmt::format("{} takes {}, not {}.", transport::json::excerpt(request.path),
                      fmt::join(methods, " or "), transport::json::excerpt(request.method))),
      wording);
  if (methods.front() == "GET") {
    methods.insert(methods.begin() + 1, "HEAD");
  }
  response.headers.push_back({"allow", fmt::to_string(fmt::join(methods, ", "))});
  return response;
}

http::response role_too_low(const cluster::admin_caller& caller, cluster::admin_role needed) {
  return error_response(http::status::forbidden, "forbidden",
                        fmt::format("This needs the role {}, and the token '{}' has the role {}.",
                                    to_string(needed), caller.name, to_string(caller.role)));
}

engine::request_error queue_is_full(std::size_t capacity_bytes) {
  return {engine::request_fault::overloaded, "",
          fmt::format("The requests that wait to be read are at their limit of {} bytes; try again "
                      "shortly.",
                      capacity_bytes)};
}

} // namespace

front_desk::front_desk(route_context context, admin_context admin, credentials secrets,
                       node_books& books, trial_book& trials, std::size_t max_body_bytes,
                       std::vector<std::string> cors_origins)
    : context_(std::move(context)),
      admin_(std::move(admin)),
      secrets_(std::move(secrets)),
      books_(books),
      trials_(trials),
      max_body_bytes_(max_body_bytes),
      cors_origins_(std::move(cors_origins)),
      small_bodies_(queue_settings("troupe-prepare", 0)),
      // These yield to the threads that compute running streams.
      large_bodies_(queue_settings("troupe-bulk", 5)),
      admin_calls_({.thread_name = "troupe-admin", .capacity_bytes = admin_queue_bytes}),
      scrapes_({.thread_name = "troupe-metrics", .capacity_bytes = most_scrapes}) {
  way_back_->desk = this;
}

front_desk::~front_desk() {
  const std::scoped_lock lock(way_back_->mutex);
  way_back_->desk = nullptr;
}

void front_desk::handle(port_use port, http::request request, std::shared_ptr<http::reply> reply) {
  const cluster::request_id id = context_.intake.next_id();
  return_address client{std::move(reply), request_id_header(request, id)};
  client.wording = wording_for(request.path);
  answering_errors(client, [&] {
    const std::string path = without_spare_slashes(request.path);
    const bool is_scrape = path == "/metrics";
    const bool is_page = transport::ui::is_page_path(path);
    const bool is_admin = is_scrape || is_page || is_admin_path(path);
    if (port == (is_admin ? port_use::inference : port_use::admin)) {
      throw http::protocol_error(
          http::status::not_found,
          is_admin ? "This node serves the admin API, /ui and /metrics at its admin_http."
                   : "This port serves only /metrics, /ui and the admin API, below /admin/v1.");
    }
    if (is_scrape) {
      handle_scrape(request, client);
    } else if (is_page) {
      client.send(request.method == "GET" ? transport::ui::page_file(path)
                                          : wrong_method(request, {"GET"}));
    } else if (path == operators_chat().path) {
      handle_operators_chat(std::move(request), id, client);
    } else if (is_admin) {
      handle_admin(std::move(request), client);
    } else {
      client.headers = http::cross_origin_headers(request, cors_origins_);
      if (auto permission = http::answer_preflight(request, cors_origins_)) {
        client.send(std::move(*permission));
      } else {
        handle_inference(find_route(path), std::move(request), id, client);
      }
    }
  });
}

http::response front_desk::refuse(const http::protocol_error& why) {
  http::response response = error_response(why);
  response.headers.push_back({"x-request-id", to_text(context_.intake.next_id())});
  return response;
}

void front_desk::handle_inference(route_match match, http::request request, cluster::request_id id,
                                  const return_address& client) {
  const route& target = *match.target;
  if (request.method != target.method) {
    client.send(wrong_method(request, {target.method}, target.wording));
    return;
  }
  call incoming{.id = id,
                .random_seed = draw_random(),
                .name = std::move(match.name),
                .request = std::move(request),
                .client = client};
  incoming.client.wording = target.wording;
  answering_errors(
      incoming.client, [&] { receive(target, incoming); }, incoming.tab);
}

void front_desk::receive(const route& target, call& incoming) {
  if (target.allowed == audience::key_holders) {
    const std::shared_ptr<const cluster::cluster_view> view = context_.directory.view();
    incoming.tenant = identify_tenant(incoming.request, secrets_, view.get());
    if (!incoming.tenant.empty()) {
      incoming.scope = {cluster::find_named(view->desired().tenants, incoming.tenant)->endpoints};
    }
  }
  if (target.method == "GET") {
    target.serve(context_, incoming);
    return;
  }
  if (target.runs_model()) {
    assign_scribe(target, incoming);
  }
  open_tab(target, incoming);
  refuse_while_draining(context_.directory);
  if (target.runs_model() && context_.directory.has_rollout()) {
    put_on_trial(target, incoming);
  } else if (target.runs_model() && context_.directory.has_probation()) {
    trial_reply::insert_into(incoming, {context_.directory, trials_}, std::nullopt);
  }
  // A packed body may be of any size.
  const bool is_packed = incoming.request.find_header("content-encoding").has_value();
  const std::size_t bytes = incoming.request.body.size();
  if (target.is_quick && !is_packed && bytes <= quick_body_bytes) {
    serve(target, incoming);
  } else {
    enqueue(is_packed || bytes > small_body_bytes ? large_bodies_ : small_bodies_, target,
            incoming);
  }
}

void front_desk::assign_scribe(const route& target, call& incoming) const {
  chronicle& stories = books_.stories();
  if (auto story = stories.begin(incoming.request, draw_random())) {
    story->route = target.path;
    story->operation = target.operation;
    return_address& client = incoming.client;
    // The meter's pointer keeps all the books alive.
    client.scribe = std::make_shared<request_scribe>(
        std::shared_ptr<chronicle>(context_.meter, &stories), std::move(*story));
    client.reply = request_scribe::overhear(std::move(client.reply), client.scribe);
  }
}

void front_desk::open_tab(const route& target, call& incoming,
                          std::optional<cluster::time_point> since) const {
  incoming.tab = {context_.meter,
                  {.id = incoming.id,
                   .label = incoming.client.request_id,
                   .tenant = incoming.tenant,
                   .is_completion = target.runs_model(),
                   .since = since},
                  incoming.client.scribe};
}

void front_desk::put_on_trial(const route& target, call& incoming) {
  auto again = [way = way_back_, &target, unread = incoming](failed_try first) mutable {
    const std::scoped_lock lock(way->mutex);
    if (way->desk != nullptr) {
      way->desk->try_again(target, std::move(unread), std::move(first));
    }
  };
  trial_reply::insert_into(incoming, {context_.directory, trials_, std::move(again)}, std::nullopt);
}

void front_desk::try_again(const route& target, call incoming, failed_try first) {
  incoming.id = context_.intake.next_id();
  open_tab(target, incoming, first.began);
  trial_reply::insert_into(incoming, {context_.directory, trials_}, std::move(first));
  const bool is_small = incoming.request.body.size() <= small_body_bytes &&
                        !incoming.request.find_header("content-encoding");
  answering_errors(
      incoming.client, [&] { enqueue(is_small ? small_bodies_ : large_bodies_, target, incoming); },
      incoming.tab);
}

void front_desk::handle_scrape(const http::request& request, const return_address& client) {
  if (request.method != "GET") {
    client.send(wrong_method(request, {"GET"}));
    return;
  }
  const bool is_queued = scrapes_.try_push(1, [this, client] {
    answering_errors(client, [&] {
      books_.post_usage();
      client.send(books_.metrics().scrape(context_.directory.view().get()));
    });
  });
  if (!is_queued) {
    throw engine::request_error(engine::request_fault::overloaded, "",
                                "Too many scrapes wait; try again shortly.");
  }
}

void front_desk::handle_operators_chat(http::request request, cluster::request_id id,
                                       const return_address& client) {
  constexpr cluster::admin_role needed = cluster::admin_role::operate;
  const cluster::admin_caller caller =
      identify_operator(request, secrets_, context_.directory.view().get());
  if (caller.role < needed) {
    client.send(role_too_low(caller, needed));
  } else {
    handle_inference({&operators_chat()}, std::move(request), id, client);
  }
}

void front_desk::handle_admin(http::request request, const return_address& client) {
  const std::shared_ptr<const cluster::cluster_view> view = context_.directory.view();
  const cluster::admin_caller caller = identify_operator(request, secrets_, view.get());
  const admin_match match = find_admin_route(request.method, without_spare_slashes(request.path));
  if (match.target == nullptr) {
    client.send(wrong_method(request, match.methods));
    return;
  }
  const admin_route& target = *match.target;
  if (caller.role < target.role) {
    client.send(role_too_low(caller, target.role));
    return;
  }
  if (!view) {
    throw cluster::admin_error(cluster::admin_fault::not_applied,
                               "This node is starting; try again in a moment.");
  }
  if (request.body.size() > max_admin_body_bytes) {
    throw http::protocol_error(
        http::status::content_too_large,
        fmt::format("The body has {} bytes, over the admin API's limit of {} bytes.",
                    request.body.size(), max_admin_body_bytes));
  }
  if (!target.takes_query) {
    transport::admin::expect_no_query(request.query);
  }
  const std::size_t bytes = std::max(request.body.size(), small_body_bytes);
  auto job = [this, &target,
              incoming =
                  admin_call{std::move(request), caller, view, match.name, client}]() mutable {
    answering_errors(incoming.client, [&] {
      incoming.request.body = http::decode_body(incoming.request, max_admin_body_bytes);
      target.serve(admin_, incoming);
    });
  };
  if (!admin_calls_.try_push(bytes, std::move(job))) {
    throw queue_is_full(admin_queue_bytes);
  }
}

void front_desk::enqueue(work_queue& queue, const route& target, call& incoming) {
  const std::size_t bytes = std::max(incoming.request.body.size(), small_body_bytes);
  // The rest stays behind as well, for the refusal.
  http::request request = std::exchange(incoming.request, {});
  auto job = [this, &target, own = incoming, request = std::move(request)]() mutable {
    own.request = std::move(request);
    if (own.client.reply->abandoned()) {
      own.tab.cancel(nullptr);
    } else {
      serve(target, own);
      context_.intake.flush();
    }
  };
  if (!queue.try_push(bytes, std::move(job))) {
    throw queue_is_full(queue_bytes);
  }
}

void front_desk::serve(const route& target, call& incoming) const {
  http::request& request = incoming.request;
  const auto work = [&] {
    request.body = http::decode_body(request, max_body_bytes_);
    if (!target.takes_bytes && !has_image_body(request)) {
      request.body =
          http::to_utf8(std::move(request.body), request.find_header("content-type").value_or(""));
    }
    if (incoming.client.scribe) {
      incoming.client.scribe->received(request.body);
    }
    target.serve(context_, incoming);
  };
  answering_errors(incoming.client, work, incoming.tab);
}

} // namespace troupe::actors
