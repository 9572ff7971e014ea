#include "transport/kv/ucx_library.hpp"

#include <dlfcn.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdarg>
#include <cstdlib>
#include <sstream>
#include <utility>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace troupe::transport::kv {
namespace {

struct logged_error {
  std::string text;
  std::chrono::steady_clock::time_point time;
};

thread_local logged_error last_logged;

ucs_log_func_rc_t forward_log(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                              ucs_log_level_t level, const ucs_log_component_config_t* /*part*/,
                              const char* format, va_list arguments) {
  static const bool is_asked_for = std::getenv("UCX_LOG_LEVEL") != nullptr;
  if (is_asked_for || level == UCS_LOG_LEVEL_FATAL) {
    return UCS_LOG_FUNC_RC_CONTINUE;
  }
  std::array<char, 512> text{};
  static_cast<void>(std::vsnprintf(text.data(), text.size(), format, arguments));
  // A lost peer is an error to UCX and routine to us, and the transfer reports it.
  spdlog::debug("UCX: {}", text.data());
  if (level == UCS_LOG_LEVEL_ERROR) {
    last_logged = {text.data(), std::chrono::steady_clock::now()};
  }
  return UCS_LOG_FUNC_RC_STOP;
}

struct symbol {
  void* address;

  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address);
  }
};

/// Of two equal names the first counts, so the user's win.
std::vector<char*> environment_without_hooks() {
  std::vector<char*> variables;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    variables.push_back(*variable);
  }
  for (const char* setting : {"UCX_MEM_EVENTS=n", "UCX_ERROR_SIGNALS=", "UCX_DEBUG_SIGNO=0"}) {
    variables.push_back(const_cast<char*>(setting));
  }
  variables.push_back(nullptr);
  return variables;
}

/// Left to itself, UCX takes SIGHUP and the signals of faults as it loads, and overwrites the code
/// of mmap and madvise while other threads may be running it. Only variables tell it not to. Unlike
/// `setenv`, exchanging the whole list is safe beside `getenv`, and leaves nothing to child
/// processes.
void* open_without_hooks(const char* name) {
  // Never freed, since another thread may still be reading it.
  static auto& extended = *new std::vector<char*>(environment_without_hooks());
  char** const inherited = std::atomic_ref(environ).exchange(extended.data());
  void* const library = ::dlopen(name, RTLD_NOW | RTLD_LOCAL);
  std::atomic_ref(environ).store(inherited);
  return library;
}

ucx_functions load_ucx() {
  const auto failure = [] {
    return link_error(
        fmt::format("cannot load UCX ({}); install version 1.13 or later, such as "
                    "Debian's package libucx0",
                    ::dlerror()));
  };
  void* const library = open_without_hooks("libucp.so.0");
  if (library == nullptr) {
    throw failure();
  }
  const auto find = [&](const char* name) {
    void* const address = ::dlsym(library, name);
    if (address == nullptr) {
      throw failure();
    }
    return symbol{address};
  };
  const ucx_functions functions{
      .am_recv_data_nbx = find("ucp_am_recv_data_nbx"),
      .am_send_nbx = find("ucp_am_send_nbx"),
      .cleanup = find("ucp_cleanup"),
      .config_modify = find("ucp_config_modify"),
      .config_read = find("ucp_config_read"),
      .config_release = find("ucp_config_release"),
      .context_print_info = find("ucp_context_print_info"),
      .context_query = find("ucp_context_query"),
      .ep_close_nbx = find("ucp_ep_close_nbx"),
      .ep_create = find("ucp_ep_create"),
      .ep_flush_nbx = find("ucp_ep_flush_nbx"),
      .ep_print_info = find("ucp_ep_print_info"),
      .init_version = find("ucp_init_version"),
      .mem_map = find("ucp_mem_map"),
      .mem_unmap = find("ucp_mem_unmap"),
      .request_cancel = find("ucp_request_cancel"),
      .request_check_status = find("ucp_request_check_status"),
      .request_free = find("ucp_request_free"),
      .tag_recv_nbx = find("ucp_tag_recv_nbx"),
      .tag_send_nbx = find("ucp_tag_send_nbx"),
      .worker_arm = find("ucp_worker_arm"),
      .worker_create = find("ucp_worker_create"),
      .worker_destroy = find("ucp_worker_destroy"),
      .worker_get_efd = find("ucp_worker_get_efd"),
      .worker_progress = find("ucp_worker_progress"),
      .worker_query = find("ucp_worker_query"),
      .worker_release_address = find("ucp_worker_release_address"),
      .worker_set_am_recv_handler = find("ucp_worker_set_am_recv_handler"),
      .status_string = find("ucs_status_string"),
  };
  void (*const push_log_handler)(ucs_log_func_t) = find("ucs_log_push_handler");
  push_log_handler(forward_log);
  return functions;
}

} // namespace

const ucx_functions& ucx() {
  static const ucx_functions functions = load_ucx();
  return functions;
}

std::string explain(ucs_status_t status) {
  const logged_error logged = std::exchange(last_logged, {});
  const bool is_related =
      std::chrono::steady_clock::now() - logged.time < std::chrono::milliseconds(100);
  const char* const words = ucx().status_string(status);
  return is_related ? fmt::format("{} ({})", words, logged.text) : words;
}

void check(ucs_status_t status, std::string_view failure) {
  if (status != UCS_OK) {
    throw link_error(fmt::format("{}: {}", failure, explain(status)));
  }
}

std::vector<std::string> printed_lines(const std::function<void(std::FILE*)>& print) {
  char* text = nullptr;
  std::size_t size = 0;
  std::FILE* const stream = ::open_memstream(&text, &size);
  if (stream == nullptr) {
    throw std::bad_alloc();
  }
  print(stream);
  static_cast<void>(std::fclose(stream));
  std::istringstream printed(std::string(text, size));
  std::free(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(printed, line);) {
    lines.push_back(line);
  }
  return lines;
}

std::string transport_in(std::string_view line) {
  const std::string_view before = line.substr(0, line.find('/'));
  return std::string(before.substr(before.find_last_of(": ") + 1));
}

} // namespace troupe::transport::kv
