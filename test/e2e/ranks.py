"""What the tests of replicas with several ranks share."""

import psutil
from harness import wait_until
from operator_client import Operator

STREAM = {"model": "chat", "prompt": [40, 41, 42], "seed": 1, "max_tokens": 60, "ignore_eos": True}


def ranks_of(ingress, replica, count, other_than=()):
    """The workers of a replica by rank, once all are ready and none has one of those pids."""

    def ready():
        workers = Operator(ingress).get("workers")
        own = [each for each in workers if each["replica"] == replica and each["state"] == "ready"]
        return (
            own
            if len(own) == count and not {each["pid"] for each in own} & set(other_than)
            else None
        )

    return wait_until(ready, f"{replica} has {count} ready ranks")


def text_across(ingress, disturb, body=STREAM):
    """Calls `disturb` with the replica that serves the stream, once that has begun."""
    with ingress.stream("/v1/completions", body) as events:
        first = next(events)
        disturb(events.headers["x-troupe-replica"])
        *rest, last = events
    assert last == "[DONE]", last
    return "".join(each["choices"][0]["text"] for each in (first, *rest))


def signal_rank(ingress, replica, count, rank, signal):
    """Returns the pids that the replica had."""
    pids = [each["pid"] for each in ranks_of(ingress, replica, count)]
    psutil.Process(pids[rank]).send_signal(signal)
    return pids
