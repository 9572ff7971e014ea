#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "actors/framework/caf.hpp"

namespace troupe::actors {

namespace detail {

/// CAF makes an actor's state before it has the arguments, and destroys it when the actor ends.
template <class State>
struct late_state {
  std::optional<State> value;
};

template <class Signature>
struct message_of;

template <class Message>
struct message_of<caf::reacts_to<Message>> {
  using type = Message;
};

template <class Handle>
struct behavior_of;

template <class... Signatures>
struct behavior_of<caf::typed_actor<Signatures...>> {
  template <class State>
  static typename caf::typed_actor<Signatures...>::behavior_type make(State& state) {
    return {handler<typename message_of<Signatures>::type>(state)...};
  }

  template <class Message, class State>
  static auto handler(State& state) {
    return [&state](Message& message) { state.handle(std::move(message)); };
  }
};

} // namespace detail

/// Runs an ordinary class as an actor. `State` is made from `(Handle::pointer, settings)` on the
/// actor's first turn and destroyed when it ends. It has a `handle` for each message of `Handle`,
/// and a `handle_down` if it monitors others. With `caf::detached` it has a thread of its own, on
/// which it may block, in its destructor too.
template <class Handle, class State, caf::spawn_options Options = caf::no_spawn_options,
          class Settings>
Handle spawn_actor(caf::actor_system& system, Settings settings) {
  using self_pointer = typename Handle::template stateful_pointer<detail::late_state<State>>;
  const auto start = [](self_pointer self, const std::shared_ptr<Settings>& shared) ->
      typename Handle::behavior_type {
        State& state = self->state.value.emplace(self, std::move(*shared));
        if constexpr (requires(const caf::down_msg& down) { state.handle_down(down); }) {
          self->set_down_handler([&state](caf::down_msg& down) { state.handle_down(down); });
        }
        return detail::behavior_of<Handle>::make(state);
      };
  // CAF copies an actor's arguments, and settings may be move-only. Without any argument it would
  // read through a null pointer, so they are not captured.
  return system.spawn<Options>(start, std::make_shared<Settings>(std::move(settings)));
}

/// Ends an actor once it has handled what is in its mailbox.
template <class Handle>
void stop_actor(const Handle& actor) {
  caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
}

} // namespace troupe::actors
