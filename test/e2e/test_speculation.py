"""Speculative decoding on the real model."""

from api import answer
from harness import SMOLLM2, wait_until

TEXT = "The river rose in the night, and by morning the lower fields lay under a foot of water. "


def test_speculation_saves_steps_and_changes_no_token_or_score(serve, smollm2):
    plain = serve(SMOLLM2, "--env", "TROUPE_SPECULATION=off")
    body = {"prompt": TEXT * 3, "max_tokens": 48, "logprobs": 1, "ignore_eos": True}

    def steps_for(server):
        before = server.replicas()[0]["steps"]
        answer(server, body | {"temperature": 0})
        wait_until(lambda: server.replicas()[0]["running"] == 0, "its load has been reported")
        return server.replicas()[0]["steps"] - before

    # It measures its costs while the other has its turn.
    wait_until(lambda: 0 < 1.3 * steps_for(smollm2) < steps_for(plain), "guesses save steps")
    for sampling in ({"temperature": 0}, {"temperature": 0.7, "seed": 3, "frequency_penalty": 0.1}):
        one, other = (answer(each, body | sampling)["choices"] for each in (smollm2, plain))
        assert one == other
