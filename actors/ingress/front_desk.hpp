#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "actors/accounts/node_books.hpp"
#include "actors/framework/work_queue.hpp"
#include "actors/ingress/access.hpp"
#include "actors/ingress/admin_routes.hpp"
#include "actors/ingress/endpoint_directory.hpp"
#include "actors/ingress/routes.hpp"
#include "actors/ingress/trial_reply.hpp"

namespace troupe::actors {

/// What a port serves.
enum class port_use : std::uint8_t { both, inference, admin };

/// Takes each HTTP request on its port's I/O thread: finds its route, checks who sent it, and runs
/// it on a thread that suits its size.
class front_desk {
public:
  front_desk(route_context context, admin_context admin, credentials secrets, node_books& books,
             trial_book& trials, std::size_t max_body_bytes, std::vector<std::string> cors_origins);
  front_desk(const front_desk&) = delete;
  front_desk& operator=(const front_desk&) = delete;
  ~front_desk();

  void handle(port_use port, transport::http::request request,
              std::shared_ptr<transport::http::reply> reply);
  transport::http::response refuse(const transport::http::protocol_error& why);

private:
  /// For replies, which may outlive the desk.
  struct way_back {
    std::mutex mutex;
    front_desk* desk = nullptr;
  };

  void handle_inference(route_match match, transport::http::request request, cluster::request_id id,
                        const return_address& client);
  void handle_scrape(const transport::http::request& request, const return_address& client);
  void handle_operators_chat(transport::http::request request, cluster::request_id id,
                             const return_address& client);
  void handle_admin(transport::http::request request, const return_address& client);
  void receive(const route& target, call& incoming);
  void assign_scribe(const route& target, call& incoming) const;
  void open_tab(const route& target, call& incoming,
                std::optional<cluster::time_point> since = std::nullopt) const;
  void put_on_trial(const route& target, call& incoming);
  void try_again(const route& target, call incoming, failed_try first);
  void enqueue(work_queue& queue, const route& target, call& incoming);
  void serve(const route& target, call& incoming) const;

  route_context context_;
  admin_context admin_;
  credentials secrets_;
  node_books& books_;
  trial_book& trials_;
  std::shared_ptr<way_back> way_back_ = std::make_shared<way_back>();
  std::size_t max_body_bytes_;
  std::vector<std::string> cors_origins_;
  /// Apart, so that no ordinary request waits behind a huge one.
  work_queue small_bodies_;
  work_queue large_bodies_;
  /// Apart too, so that operators get through under any load.
  work_queue admin_calls_;
  /// Anyone may ask for these, and must not hold operators up. Each counts as one byte.
  work_queue scrapes_;
};

} // namespace troupe::actors
