#pragma once

#include <exception>

#include <spdlog/spdlog.h>

#include "actors/ingress/endpoint_directory.hpp"
#include "actors/ingress/request_tab.hpp"
#include "actors/ingress/return_address.hpp"
#include "transport/admin/outcomes.hpp"
#include "transport/console/log.hpp"
#include "transport/console/one_line.hpp"

namespace troupe::actors {

/// Whatever goes wrong in one request is that request's answer, and harms no other.
template <class Work>
void answering_errors(const return_address& client, const Work& work, const request_tab& tab = {}) {
  namespace http = transport::http;
  try {
    work();
  } catch (const endpoint_withheld& error) {
    tab.address(error.endpoint());
    tab.fail(error);
    client.refuse(error);
  } catch (const engine::request_error& error) {
    tab.fail(error);
    client.refuse(error);
  } catch (const http::protocol_error& error) {
    tab.fail({engine::request_fault::invalid, "", error.what()});
    client.refuse(error);
  } catch (const cluster::admin_error& error) {
    client.send(transport::admin::fault_response(error.fault(), error.what()));
  } catch (const std::exception& error) {
    const transport::log_fields fields({{"request_id", client.request_id}});
    spdlog::error("request {} failed: {}", client.request_id, transport::one_line(error.what()));
    client.refuse(http::protocol_error(http::status::internal_error,
                                       "The server failed on this request; its log says why."));
  }
}

} // namespace troupe::actors
