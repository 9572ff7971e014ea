#include "transport/store/etcd_client.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "transport/curl/transfer.hpp"
#include "transport/store/record_store.hpp"

namespace troupe::transport::store {
namespace {

constexpr std::chrono::milliseconds pause_between_members{50};

/// gRPC's status codes, which the gateway passes on.
enum class grpc_code : std::uint8_t {
  invalid_argument = 3,
  not_found = 5,
  permission_denied = 7,
  resource_exhausted = 8,
  failed_precondition = 9,
  unauthenticated = 16,
};

bool has_code(const nlohmann::json& answer, grpc_code code) {
  return answer.contains("code") && answer["code"] == static_cast<int>(code);
}

/// Whether every member would say the same.
bool is_refusal(const nlohmann::json& answer) {
  using enum grpc_code;
  return std::ranges::any_of(std::array{invalid_argument, permission_denied, resource_exhausted,
                                        failed_precondition, unauthenticated},
                             [&](grpc_code code) { return has_code(answer, code); });
}

std::string describe_failure(const etcd_client::reply& got, const nlohmann::json& answer) {
  if (answer.contains("error")) {
    return answer["error"].dump();
  }
  return got.status ? fmt::format("status {}", *got.status) : got.body;
}

} // namespace

etcd_client::etcd_client(etcd_access access)
    : urls_(std::move(access.urls)), transfer_(std::make_unique<transfer>()) {
  for (std::string& url : urls_) {
    url.erase(url.find_last_not_of('/') + 1);
  }
  transfer_->set(CURLOPT_NOPROXY, "*");
  transfer_->set(CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  transfer_->set_headers({"Content-Type: application/json", "Expect:"});
  if (access.tls) {
    transfer_->set(CURLOPT_CAINFO, access.tls->authority.string());
    transfer_->set(CURLOPT_SSLCERT, access.tls->own.certificate.string());
    transfer_->set(CURLOPT_SSLKEY, access.tls->own.key.string());
    if (!access.tls->trusts_machine) {
      curl_easy_setopt(transfer_->handle(), CURLOPT_CAPATH, nullptr);
    }
  }
}

etcd_client::~etcd_client() = default;

nlohmann::json etcd_client::call(const std::string& path, const nlohmann::json& request,
                                 time_point deadline) {
  transfer_->set(CURLOPT_COPYPOSTFIELDS, request.dump());
  std::string trouble = "no time was left to ask";
  while (true) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left <= pause_between_members) {
      throw store_unreachable(fmt::format("no quorum of etcd answers ({})", trouble));
    }
    const std::string& url = urls_[current_];
    const reply got = exchange(url + path, std::min(left, patience));
    nlohmann::json answer = nlohmann::json::parse(got.body, nullptr, false);
    // A streaming call reports its failure after it has sent status 200.
    if (got.status == 200 && answer.is_object() && !answer.contains("error")) {
      return answer;
    }
    if (has_code(answer, grpc_code::not_found)) {
      return nlohmann::json::object();
    }
    const std::string words = describe_failure(got, answer);
    if (is_refusal(answer)) {
      throw store_error(fmt::format("etcd refuses {}: {}", path, words));
    }
    trouble = fmt::format("{}: {}", url, words);
    current_ = (current_ + 1) % urls_.size();
    std::this_thread::sleep_for(pause_between_members);
  }
}

etcd_client::reply etcd_client::get(const std::string& url) {
  transfer_->set(CURLOPT_HTTPGET, 1);
  return exchange(url, patience);
}

etcd_client::reply etcd_client::exchange(const std::string& url,
                                         std::chrono::milliseconds timeout) {
  std::string body;
  transfer_->set_url(url);
  transfer_->set(CURLOPT_TIMEOUT_MS, timeout.count());
  transfer_->on_body([&body](std::string_view piece) {
    body += piece;
    return true;
  });
  const CURLcode result = transfer_->perform();
  if (result != CURLE_OK) {
    return {std::nullopt, transfer_->describe(result), result == CURLE_OPERATION_TIMEDOUT};
  }
  return {transfer_->status(), std::move(body)};
}

} // namespace troupe::transport::store
