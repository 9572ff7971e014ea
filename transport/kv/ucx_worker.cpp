#include "transport/kv/ucx_worker.hpp"

#include <algorithm>
#include <utility>

namespace troupe::transport::kv {

ucx_worker::ucx_worker(std::shared_ptr<ucx_context> context)
    : context_(std::move(context)), handle_(nullptr, ucx().worker_destroy) {
  // A channel is opened on one thread and used on another.
  const ucp_worker_params_t parameters{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                       .thread_mode = context_->is_for_ranks()
                                                          ? UCS_THREAD_MODE_SERIALIZED
                                                          : UCS_THREAD_MODE_SINGLE};
  ucp_worker_h worker = nullptr;
  const ucs_status_t status = ucx().worker_create(context_->handle(), &parameters, &worker);
  if (status == UCS_ERR_BUSY) {
    throw port_taken("cannot listen for KV blocks: " + explain(status));
  }
  check(status, "cannot open UCX's transports");
  handle_.reset(worker);
  check(ucx().worker_get_efd(worker, &descriptor_), "cannot wait for UCX's events");
}

void ucx_worker::drain() {
  // UCX aborts if a worker is destroyed with a read through CMA in its queue. Some steps report no
  // work, and a peer might never stop sending.
  constexpr int idle_rounds = 16;
  constexpr int most_rounds = 20'000;
  int idle = 0;
  for (int round = 0; round < most_rounds && idle < idle_rounds; ++round) {
    idle = ucx().worker_progress(handle()) == 0 ? idle + 1 : 0;
  }
}

std::string ucx_worker::address() const {
  return query_address(0);
}

std::string ucx_worker::network_address() const {
  return query_address(UCP_WORKER_ADDRESS_FLAG_NET_ONLY);
}

std::string ucx_worker::query_address(std::uint32_t flags) const {
  ucp_worker_attr_t answer{
      .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
      .address_flags = flags};
  check(ucx().worker_query(handle(), &answer), "cannot get UCX's address");
  std::string bytes(reinterpret_cast<const char*>(answer.address), answer.address_length);
  ucx().worker_release_address(handle(), answer.address);
  return bytes;
}

void ucx_worker::on_message(unsigned kind, ucp_am_recv_callback_t callback, void* argument) {
  const ucp_am_handler_param_t handler{.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                     UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                     UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                       .id = kind,
                                       .cb = callback,
                                       .arg = argument};
  check(ucx().worker_set_am_recv_handler(handle(), &handler), "cannot take messages from UCX");
}

void ucx_worker::progress(link_clock::time_point now) {
  using std::chrono::milliseconds;
  if (ucx().worker_progress(handle()) != 0) {
    last_work_ = now;
    blocked_since_.reset();
    due_ = now;
  } else if (ucx().worker_arm(handle()) == UCS_OK) {
    blocked_since_.reset();
    // UCX puts off some steps of connecting and closing without raising an event. So look again,
    // at intervals that double.
    due_ = now + std::max<link_clock::duration>(now - last_work_, milliseconds(2));
  } else {
    // UCX would have us spin. That mostly ends in microseconds, but not if the peer is frozen.
    blocked_since_ = blocked_since_.value_or(now);
    due_ = now + std::min<link_clock::duration>(blocked_for(now) / 2, milliseconds(20));
  }
}

} // namespace troupe::transport::kv
