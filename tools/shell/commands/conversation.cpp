#include "tools/shell/commands/conversation.hpp"

#include <utility>

#include <fmt/core.h>

#include "config/serve_settings.hpp"
#include "config/words.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

/// A node with `admin_http` serves models on another port than the shell's.
api_client inference_client(const session& shell, const std::optional<std::string>& api_key) {
  if (shell.api.exchange({.path = "/v1/models", .bearer = api_key}).status != 404) {
    return shell.api;
  }
  const std::string node = text_at(shell.api.get("/cluster"), "node");
  const std::string address = text_at(all_nodes.find(shell, node), "http");
  if (address.empty()) {
    throw std::runtime_error(fmt::format("node {} serves no models; --url names another", node));
  }
  return shell.api.at_port(address.substr(address.rfind(':') + 1));
}

} // namespace

conversation::conversation(const session& shell, json request, std::optional<std::string> api_key)
    : wants_json_(shell.wants_json),
      api_(inference_client(shell, api_key)),
      request_(std::move(request)),
      opening_(at(request_, "messages")),
      api_key_(std::move(api_key)) {
  request_["stream"] = true;
  request_["stream_options"] = {{"include_usage", true}};
  const http_reply found =
      api_.exchange({.path = "/v1/models/" + transport::url_encode(text_at(request_, "model"), "/"),
                     .bearer = api_key_});
  if (found.status == 401) {
    throw std::runtime_error(fmt::format("{} {}; give --api-key or set {}", api_.url(),
                                         api_key_ ? "refuses the key" : "needs a tenant's key",
                                         config::api_key_variable));
  }
  if (!found.is_success()) {
    found.throw_refusal();
  }
}

void conversation::say(const std::string& text) {
  json request = request_;
  request["messages"].push_back({{"role", "user"}, {"content", text}});
  answer reply;
  const auto remember = [&] {
    request["messages"].push_back({{"role", "assistant"}, {"content", reply.content}});
    request_ = std::move(request);
  };
  const auto end_line = [&] {
    if (!wants_json_ && !reply.content.empty() && !reply.content.ends_with('\n')) {
      print_text("\n");
    }
  };
  const auto began = std::chrono::steady_clock::now();
  try {
    stream_answer(request, reply);
  } catch (const interrupted&) {
    remember();
    throw;
  } catch (const std::exception&) {
    end_line();
    throw;
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  remember();
  end_line();
  if (wants_json_) {
    print_json({{"content", reply.content},
                {"finish_reason", reply.finish_reason},
                {"usage", reply.usage},
                {"replica", reply.replica}});
  } else if (reply.finish_reason == "content_filter") {
    remark("[A guard has blocked this.]", tone::warning);
  } else if (is_terminal(stream::out)) {
    remark(fmt::format("[{}: {} in {:.1f} s{}]", text_of(reply.replica),
                       config::counted(number_at(reply.usage, "completion_tokens"), "token"),
                       taken.count(), reply.finish_reason == "length" ? ", cut at the limit" : ""));
  }
}

void conversation::clear() {
  request_["messages"] = opening_;
}

void conversation::stream_answer(const json& request, answer& reply) const {
  std::string pending;
  const auto read_lines = [&](std::string_view piece) {
    pending += piece;
    for (std::size_t end = 0; (end = pending.find('\n')) != std::string::npos;) {
      if (pending.starts_with("data: {")) {
        const std::size_t start = pending.find('{');
        read_event(std::string_view(pending).substr(start, end - start), reply);
      }
      pending.erase(0, end + 1);
    }
  };
  const http_reply ending = api_.exchange({.method = "POST",
                                           .path = "/v1/chat/completions",
                                           .bearer = api_key_,
                                           .body = json_text(request),
                                           .timeout = std::chrono::seconds::zero(),
                                           .on_piece = read_lines});
  if (!ending.is_success()) {
    ending.throw_refusal();
  }
  if (reply.finish_reason.is_null()) {
    throw std::runtime_error("the answer broke off");
  }
  reply.replica = ending.replica.value_or("");
}

void conversation::read_event(std::string_view data, answer& reply) const {
  const json event = parse_reply(data);
  if (const json& error = at(event, "error"); !error.is_null()) {
    throw std::runtime_error(text_at(error, "message"));
  }
  for (const json& choice : at(event, "choices")) {
    const std::string text = text_at(at(choice, "delta"), "content");
    reply.content += text;
    if (!wants_json_) {
      print_text(text);
    }
    if (const json& reason = at(choice, "finish_reason"); !reason.is_null()) {
      reply.finish_reason = reason;
    }
  }
  if (const json& usage = at(event, "usage"); !usage.is_null()) {
    reply.usage = usage;
  }
}

} // namespace troupe::tools::shell
