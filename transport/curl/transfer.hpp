#pragma once

#include <curl/curl.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::transport {

/// A libcurl handle for HTTP and HTTPS that obeys the usual proxy and CA variables and follows no
/// redirect. It keeps its connections from one request to the next.
class transfer {
public:
  /// Gets each piece of a reply's body, and returns false to abort.
  using body_handler = std::function<bool(std::string_view)>;

  transfer();
  transfer(const transfer&) = delete;
  transfer& operator=(const transfer&) = delete;
  ~transfer();

  [[nodiscard]] CURL* handle() const { return handle_.get(); }

  /// libcurl reads numbers as `long` from a variadic call, so these fix the types.
  void set(CURLoption option, std::int64_t value);
  void set(CURLoption option, const std::string& value);
  void set_url(const std::string& url);
  /// Each is "Name: value", or "Name:" to drop one of libcurl's own.
  void set_headers(const std::vector<std::string>& lines);

  void on_body(body_handler handler);
  /// Called at least once a second while a request runs, even if nothing arrives.
  void on_tick(std::function<void()> handler);

  /// Runs the request to its end. A handler's exception aborts it and is thrown again from here.
  CURLcode perform();

  /// Of the reply so far; 0 before it begins.
  [[nodiscard]] int status() const;
  [[nodiscard]] std::optional<std::string> header(const char* name) const;
  /// The absolute URL that a redirect points to.
  [[nodiscard]] std::optional<std::string> redirect_url() const;
  [[nodiscard]] std::string describe(CURLcode failure) const;

private:
  friend class transfer_loop;

  static std::size_t deliver(char* bytes, std::size_t size, std::size_t count, void* self);
  static int tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t);

  std::array<char, CURL_ERROR_SIZE> error_text_{};
  body_handler on_body_;
  std::function<void()> on_tick_;
  std::exception_ptr handler_error_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_;
  /// The loop that it last ran in.
  CURLM* loop_ = nullptr;
};

} // namespace troupe::transport
