"""Rendered chats equal those of `transformers`."""

from pathlib import Path

import pytest
from jinja2 import TemplateError
from sample_chats import ANSWER, ASK, CHATS, says
from text_probe import TextError

TEMPLATES = {path.stem: path.read_text() for path in Path(__file__).parent.glob("templates/*")}


@pytest.mark.parametrize("name", ["smollm2", *sorted(TEMPLATES)])
def test_chats_render_alike(probe, smollm2_folder, transformers_tokenizer, name):
    probe.load(smollm2_folder)
    own = {"chat_template": TEMPLATES.get(name), "bos_token": "<s>", "eos_token": "</s>"}
    rendered = 0
    for messages, options in CHATS:
        given = options | own
        try:
            expected = transformers_tokenizer.apply_chat_template(messages, tokenize=False, **given)
        except (TemplateError, TypeError, ValueError):
            with pytest.raises(TextError):
                probe.render(messages, **given)
        else:
            assert probe.render(messages, **given) == expected, (messages, options)
            rendered += 1
    assert rendered > 0.75 * len(CHATS)


def test_the_real_model_gets_the_same_prompt_tokens(probe, smollm2_folder, transformers_tokenizer):
    probe.load(smollm2_folder)
    messages = [ASK, ANSWER, says("user", "Merci 🙂")]
    expected = transformers_tokenizer.apply_chat_template(messages, add_generation_prompt=True)
    assert probe.encode(probe.render(messages, add_generation_prompt=True)) == expected["input_ids"]


def test_a_template_refuses_in_its_own_words(probe):
    with pytest.raises(TextError, match="refuses this chat: Turn 2 is out of order"):
        probe.render([ASK, ASK], TEMPLATES["turns"])


def test_variables_cannot_replace_the_messages(probe):
    rendered = probe.ask(
        template="{{ messages[0].content }}",
        messages='[{"content": "sent"}]',
        variables='{"messages": [{"content": "smuggled"}]}',
        tools="",
        add_generation_prompt=False,
        continue_final_message=False,
    )
    assert rendered == "sent"


@pytest.mark.parametrize("name", sorted(TEMPLATES))
def test_the_longest_chat_that_a_request_can_hold_is_within_the_limits(probe, name):
    messages = [says("user", "Why? " * 8), says("assistant", "Because. " * 8)] * 8192
    assert probe.render(messages, TEMPLATES[name], eos_token="").count("Because.") == 8 * 8192


def test_deeply_nested_messages_are_refused(probe):
    content = []
    for _ in range(200):
        content = [content]
    with pytest.raises(TextError, match="messages: it nests deeper than the limit of 128"):
        probe.render([says("user", content)], "")
