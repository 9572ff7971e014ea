#pragma once

#include "actors/framework/caf.hpp"
#include "transport/process/file_descriptor.hpp"
#include "transport/wire/frame.hpp"

namespace troupe::actors {

/// An actor in another process. Frames are all that travels, since CAF's own serializer loses NaN,
/// is slow on arrays and cannot skip a field.
using frame_receiver = accepts<transport::wire::frame>;

/// Makes `actor` known to the process at the other end of a connected socket, with no port that
/// anyone else could reach. Does not block.
void offer_on_socket(const frame_receiver& actor, transport::file_descriptor socket);

/// Sends `greeting`, as from `sender`, to the actor that is offered at the other end. Does not
/// block. If that fails, the socket is closed.
void greet_on_socket(const frame_receiver& sender, transport::file_descriptor socket,
                     transport::wire::frame greeting);

/// Returns the actor that is offered at the other end. It blocks, so no actor may call it. Throws
/// `std::runtime_error`.
frame_receiver connect_on_socket(caf::actor_system& system, transport::file_descriptor socket);

} // namespace troupe::actors
