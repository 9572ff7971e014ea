"""Calls a node's port for links, as another node would."""

import socket
import struct

from harness import PATIENCE


def record(body):
    return struct.pack(">I", len(body)) + body


def msgpack_text(text):
    return b"\xd9" + bytes([len(text.encode())]) + text.encode()


def greeting(sender, to="a", cluster="test", version=1):
    fields = {"cluster": cluster, "from": sender, "to": to}
    pairs = b"".join(msgpack_text(name) + msgpack_text(text) for name, text in fields.items())
    return record(bytes([0x93, version]) + msgpack_text("greeting") + b"\x83" + pairs)


def connect(node):
    return socket.create_connection(("127.0.0.1", node.port), PATIENCE)


def answer_to(connection, said):
    """The node's first record, or nothing if it just hangs up."""
    with connection, connection.makefile("rb") as replies:
        try:
            connection.sendall(said)
            length = replies.read(4)
            return length and replies.read(*struct.unpack(">I", length))
        except TimeoutError:
            raise
        except OSError:
            return b""


def wait_until_linked(node, peer):
    node.wait_for_log(f"node {peer.name} is up, as process {peer.process.pid}")
    peer.wait_for_log(f"node {node.name} is up, as process {node.process.pid}")
