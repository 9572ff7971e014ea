#include "transport/curl/transfer.hpp"

#include <cstdlib>
#include <filesystem>
#include <new>
#include <system_error>
#include <utility>

#include "engine/types/invariant.hpp"

namespace troupe::transport {
namespace {

CURL* new_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) {
    throw std::bad_alloc();
  }
  return handle;
}

/// The curl program and Python's clients read these variables, but libcurl itself does not.
void trust_configured_authorities(transfer& request) {
  for (const char* name :
       {"SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    const char* path = std::getenv(name);
    if (path == nullptr || *path == '\0') {
      continue;
    }
    std::error_code ignored;
    const bool is_folder =
        std::string_view(name) == "SSL_CERT_DIR" || std::filesystem::is_directory(path, ignored);
    request.set(is_folder ? CURLOPT_CAPATH : CURLOPT_CAINFO, path);
    request.set(is_folder ? CURLOPT_PROXY_CAPATH : CURLOPT_PROXY_CAINFO, path);
  }
}

} // namespace

transfer::transfer()
    : headers_(nullptr, curl_slist_free_all), handle_(new_handle(), curl_easy_cleanup) {
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "troupe");
  set(CURLOPT_NOSIGNAL, 1);
  curl_easy_setopt(handle(), CURLOPT_ERRORBUFFER, error_text_.data());
  curl_easy_setopt(handle(), CURLOPT_WRITEFUNCTION, &deliver);
  curl_easy_setopt(handle(), CURLOPT_WRITEDATA, this);
  curl_easy_setopt(handle(), CURLOPT_XFERINFOFUNCTION, &tick);
  curl_easy_setopt(handle(), CURLOPT_XFERINFODATA, this);
  trust_configured_authorities(*this);
}

// Left to do this in its cleanup, libcurl 7.88 keeps the connection open and stalls the loop.
transfer::~transfer() {
  if (loop_ != nullptr) {
    curl_multi_remove_handle(loop_, handle());
  }
}

void transfer::set(CURLoption option, std::int64_t value) {
  const CURLcode result = curl_easy_setopt(handle(), option, value);
  invariant(result == CURLE_OK, "libcurl takes the option");
}

void transfer::set(CURLoption option, const std::string& value) {
  const CURLcode result = curl_easy_setopt(handle(), option, value.c_str());
  invariant(result == CURLE_OK, "libcurl takes the option");
}

void transfer::set_url(const std::string& url) {
  set(CURLOPT_URL, url);
  // libcurl reads every proxy variable in capitals but this one, which Python's clients obey.
  const bool is_left_to_libcurl = !url.starts_with("http:") || std::getenv("http_proxy") != nullptr;
  curl_easy_setopt(handle(), CURLOPT_PROXY,
                   is_left_to_libcurl ? nullptr : std::getenv("HTTP_PROXY"));
}

void transfer::set_headers(const std::vector<std::string>& lines) {
  curl_slist* list = nullptr;
  for (const auto& line : lines) {
    list = curl_slist_append(list, line.c_str());
  }
  curl_easy_setopt(handle(), CURLOPT_HTTPHEADER, list);
  headers_.reset(list);
}

void transfer::on_body(body_handler handler) {
  on_body_ = std::move(handler);
}

void transfer::on_tick(std::function<void()> handler) {
  on_tick_ = std::move(handler);
  set(CURLOPT_NOPROGRESS, on_tick_ ? 0 : 1);
}

CURLcode transfer::perform() {
  const CURLcode result = curl_easy_perform(handle());
  if (handler_error_) {
    std::rethrow_exception(std::exchange(handler_error_, nullptr));
  }
  return result;
}

int transfer::status() const {
  long code = 0;
  curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &code);
  return static_cast<int>(code);
}

std::optional<std::string> transfer::header(const char* name) const {
  constexpr int latest_request = -1;
  curl_header* found = nullptr;
  if (curl_easy_header(handle(), name, 0, CURLH_HEADER, latest_request, &found) != CURLHE_OK) {
    return std::nullopt;
  }
  return found->value;
}

std::optional<std::string> transfer::redirect_url() const {
  const char* url = nullptr;
  curl_easy_getinfo(handle(), CURLINFO_REDIRECT_URL, &url);
  if (url == nullptr) {
    return std::nullopt;
  }
  return url;
}

std::string transfer::describe(CURLcode failure) const {
  return error_text_.front() == '\0' ? curl_easy_strerror(failure) : error_text_.data();
}

// No exception may unwind through libcurl, which is C.
std::size_t transfer::deliver(char* bytes, std::size_t size, std::size_t count, void* self) {
  auto& request = *static_cast<transfer*>(self);
  try {
    const std::string_view piece(bytes, size * count);
    return !request.on_body_ || request.on_body_(piece) ? piece.size() : CURL_WRITEFUNC_ERROR;
  } catch (...) {
    request.handler_error_ = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
}

int transfer::tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  auto& request = *static_cast<transfer*>(self);
  try {
    request.on_tick_();
    return 0;
  } catch (...) {
    request.handler_error_ = std::current_exception();
    return 1;
  }
}

} // namespace troupe::transport
