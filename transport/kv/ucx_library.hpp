#pragma once

#include <ucp/api/ucp.h>

#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::transport::kv {

/// Why a link cannot be made. It ends up in a `move_failed`.
struct link_error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// UCX's functions, each under its own name less `ucp_` or `ucs_`.
struct ucx_functions {
  decltype(&ucp_am_recv_data_nbx) am_recv_data_nbx;
  decltype(&ucp_am_send_nbx) am_send_nbx;
  decltype(&ucp_cleanup) cleanup;
  decltype(&ucp_config_modify) config_modify;
  decltype(&ucp_config_read) config_read;
  decltype(&ucp_config_release) config_release;
  decltype(&ucp_context_print_info) context_print_info;
  decltype(&ucp_context_query) context_query;
  decltype(&ucp_ep_close_nbx) ep_close_nbx;
  decltype(&ucp_ep_create) ep_create;
  decltype(&ucp_ep_flush_nbx) ep_flush_nbx;
  decltype(&ucp_ep_print_info) ep_print_info;
  decltype(&ucp_init_version) init_version;
  decltype(&ucp_mem_map) mem_map;
  decltype(&ucp_mem_unmap) mem_unmap;
  decltype(&ucp_request_cancel) request_cancel;
  decltype(&ucp_request_check_status) request_check_status;
  decltype(&ucp_request_free) request_free;
  decltype(&ucp_tag_recv_nbx) tag_recv_nbx;
  decltype(&ucp_tag_send_nbx) tag_send_nbx;
  decltype(&ucp_worker_arm) worker_arm;
  decltype(&ucp_worker_create) worker_create;
  decltype(&ucp_worker_destroy) worker_destroy;
  decltype(&ucp_worker_get_efd) worker_get_efd;
  decltype(&ucp_worker_progress) worker_progress;
  decltype(&ucp_worker_query) worker_query;
  decltype(&ucp_worker_release_address) worker_release_address;
  decltype(&ucp_worker_set_am_recv_handler) worker_set_am_recv_handler;
  decltype(&ucs_status_string) status_string;
};

/// Loads UCX at the first call, for good. Throws `link_error`.
const ucx_functions& ucx();

/// The status in words, with the error that UCX has just logged on this thread, if it has.
std::string explain(ucs_status_t status);

/// Throws `link_error` unless the status is `UCS_OK`.
void check(ucs_status_t status, std::string_view failure);

/// The lines that `print` writes. UCX 1.13 has no other way to say which transports it chose.
std::vector<std::string> printed_lines(const std::function<void(std::FILE*)>& print);

/// The word before a line's first slash, as `tcp` in `lane[0]: 1:tcp/lo.0`.
std::string transport_in(std::string_view line);

} // namespace troupe::transport::kv
