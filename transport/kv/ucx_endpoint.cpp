#include "transport/kv/ucx_endpoint.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace troupe::transport::kv {
namespace {

/// The operation itself goes on.
void forget_request(void* request) {
  if (UCS_PTR_IS_PTR(request)) {
    ucx().request_free(request);
  }
}

ucs_status_t status_of_request(void* request) {
  return UCS_PTR_IS_PTR(request) ? ucx().request_check_status(request) : UCS_PTR_STATUS(request);
}

} // namespace

ucx_endpoint::ucx_endpoint(ucx_worker& worker, const void* address, unsigned first_kind,
                           std::string first_message)
    : worker_(worker), first_kind_(first_kind), first_message_(std::move(first_message)) {
  const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                 UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                 UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                   .address = static_cast<const ucp_address_t*>(address),
                                   .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                   .err_handler = {on_peer_lost, this}};
  check(ucx().ep_create(worker_.handle(), &parameters, &handle_),
        "cannot reach the peer through UCX");
  transport_ = find_transport();
  const ucp_request_param_t plain{};
  connecting_ = ucx().ep_flush_nbx(handle_, &plain);
}

ucx_endpoint::~ucx_endpoint() {
  ucp_request_param_t request{};
  request.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  request.flags = UCP_EP_CLOSE_FLAG_FORCE;
  forget_request(ucx().ep_close_nbx(handle_, &request));
  forget_request(connecting_);
  worker_.wake();
}

ucs_status_t ucx_endpoint::advance() {
  if (status_ != UCS_OK || has_spoken_) {
    return status_;
  }
  if (const ucs_status_t connection = status_of_request(connecting_); connection == UCS_OK) {
    send_first_message();
  } else if (connection != UCS_INPROGRESS) {
    status_ = connection;
  }
  return status_;
}

void ucx_endpoint::on_peer_lost(void* endpoint, ucp_ep_h /*handle*/, ucs_status_t status) {
  static_cast<ucx_endpoint*>(endpoint)->status_ = status;
}

std::string ucx_endpoint::find_transport() const {
  // A block is read through the first lane for remote access. Without one, it comes in messages.
  std::string transport;
  for (const std::string& line :
       printed_lines([&](std::FILE* stream) { ucx().ep_print_info(handle_, stream); })) {
    if (line.find("lane[") == std::string::npos) {
      continue;
    }
    if (line.find(" rma_bw#0") != std::string::npos) {
      transport = transport_in(line);
      break;
    }
    if ((line + ' ').find(" am ") != std::string::npos) {
      transport = transport_in(line);
    }
  }
  static constexpr std::array<std::string_view, 8> local{"cma",   "sysv", "posix",     "knem",
                                                         "xpmem", "self", "cuda_copy", "cuda_ipc"};
  if (std::ranges::find(local, transport) != local.end()) {
    return "ucx-shm";
  }
  return transport == "tcp" ? "ucx-tcp" : "ucx-rdma";
}

void ucx_endpoint::send_first_message() {
  has_spoken_ = true;
  ucp_request_param_t request{};
  request.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  request.memory_type = UCS_MEMORY_TYPE_HOST;
  request.flags = UCP_AM_SEND_FLAG_EAGER;
  // This brings the introduction forward, where that is safe, so that one side chooses the devices.
  if (transport_ != "ucx-tcp") {
    request.flags |= UCP_AM_SEND_FLAG_REPLY;
  }
  void* const started = ucx().am_send_nbx(handle_, first_kind_, nullptr, 0, first_message_.data(),
                                          first_message_.size(), &request);
  if (UCS_PTR_IS_ERR(started)) {
    status_ = UCS_PTR_STATUS(started);
  }
  forget_request(started);
  worker_.wake();
}

} // namespace troupe::transport::kv
