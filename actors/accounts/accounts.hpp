#pragma once

#include <memory>
#include <string>

#include "actors/accounts/node_books.hpp"
#include "actors/accounts/protocol.hpp"

namespace troupe::actors {

struct accounts_settings {
  std::string node;
  std::shared_ptr<node_books> books;
  address<accepts<send_to_peer>> network;
};

accounts_actor spawn_accounts(caf::actor_system& system, accounts_settings settings);

} // namespace troupe::actors
