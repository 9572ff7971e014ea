"""SmolVLM answers about images and videos as it does in transformers, whatever befalls it."""

import base64
import io
import re
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from api import CHAT
from harness import ADMIN_TOKEN, Server, bearer
from numpy.testing import assert_allclose
from PIL import Image
from vision_models import (
    SMOLVLM,
    another_file_of,
    answers,
    chat_about,
    data_url,
    image_part,
    tiny_smolvlm,
    video_part,
    vision_file,
)

pytestmark = pytest.mark.timeout(1800)

QUESTION = "What is in this picture?"


@pytest.fixture(scope="module")
def vlm():
    with Server(tiny_smolvlm()) as server:
        yield server


def answer(server, body):
    reply = server.post(CHAT, body)
    assert reply.status == 200, reply.body
    return reply.json()


def scored(server, *parts, **fields):
    """All that a reply says, to the last bit of its scores."""
    return answer(server, chat_about(*parts, logprobs=True, **fields))["choices"]


def first_logprobs(server, case):
    body = chat_about(*case["parts"], detail=case["detail"], logprobs=True, top_logprobs=5)
    first = answer(server, body)["choices"][0]["logprobs"]["content"][0]
    return [each["logprob"] for each in first["top_logprobs"]]


def cached_tokens(server, *parts, **fields):
    usage = answer(server, chat_about(*parts, **fields))["usage"]
    return usage["prompt_tokens_details"]["cached_tokens"]


def refusal(server, *parts, **fields):
    reply = server.post(CHAT, chat_about(*parts, **fields))
    assert reply.status == 400, reply.body
    return reply.json()["error"]


@pytest.mark.parametrize("name", ["text", "image", "low", "several", "video", "long"])
def test_prompts_and_scores_are_those_of_transformers(vlm, name):
    case = answers()["tiny"][name]
    messages = chat_about(*case["parts"], detail=case["detail"])["messages"]
    assert vlm.post("/tokenize", {"messages": messages}).json()["tokens"] == case["prompt"]
    assert_allclose(first_logprobs(vlm, case), case["logprobs"], atol=0.05)


def test_content_may_be_a_string_where_the_template_reads_only_parts(vlm):
    tokens = vlm.post("/tokenize", {"messages": [{"role": "user", "content": "Hello"}]}).json()
    assert tokens["tokens"] == answers()["tiny"]["text"]["prompt"]


def test_the_real_model_sees_a_flower(serve):
    server = serve(SMOLVLM)
    case = answers()["real"]
    # The reference is in float32. In bf16, PyTorch itself is 0.2 off.
    assert_allclose(first_logprobs(server, case), case["logprobs"], atol=0.2)

    def says(detail, tokens):
        body = chat_about("flower.jpg", QUESTION, detail=detail, max_tokens=tokens)
        reply = server.client().chat.completions.create(model=server.name, **body)
        return reply.choices[0].message.content

    assert says("low", 8).strip() == case["text"].removesuffix("<end_of_utterance>").strip()
    assert "flower" in says("high", 24)


def test_the_prefix_cache_keys_on_the_image(vlm):
    lead = "A lead of its own. "
    assert cached_tokens(vlm, lead, "china.jpg", QUESTION) == 0
    assert cached_tokens(vlm, lead, "china.jpg", "Where is it?") >= 256
    assert cached_tokens(vlm, lead, "flower.jpg", QUESTION) == 0
    assert cached_tokens(vlm, lead, "china.jpg", QUESTION, cache_salt="another") == 0
    assert scored(vlm, lead, "china.jpg", QUESTION) == scored(
        vlm, lead, "china.jpg", QUESTION, cache_salt="a third"
    )


def test_a_picture_is_prepared_once_for_each_salt(vlm):
    def lookups():
        text = vlm.get("/metrics", bearer(ADMIN_TOKEN)).body
        lines = [line for line in text.decode().splitlines() if line.startswith("troupe_pictures")]
        return {line.split('cache="')[1][0]: int(line.split()[-1]) for line in lines}

    part = image_part(data_url(another_file_of("grey.jpg", "once")))
    answer(vlm, chat_about(part))
    before = lookups()
    answer(vlm, chat_about(part, "Again?"))
    assert lookups() == {"m": before["m"], "h": before.get("h", 0) + 1}
    answer(vlm, chat_about(part, cache_salt="a stranger's"))
    assert lookups() == {"m": before["m"] + 1, "h": before.get("h", 0) + 1}


def test_batching_and_choices_change_nothing(vlm):
    names = ["china.jpg", "faded.png", "clip.mp4", "column.png"]
    options = {"temperature": 1, "seed": 3, "n": 2, "repetition_penalty": 1.3, "max_tokens": 20}
    alone = [scored(vlm, name, QUESTION, cache_salt="alone", **options) for name in names]
    with ThreadPoolExecutor(len(names)) as pool:
        together = pool.map(lambda name: scored(vlm, name, QUESTION, **options), names)
        assert list(together) == alone
    assert len({each[0]["message"]["content"] for each in alone}) == len(names)


def test_every_dialect_takes_images(vlm):
    expected = answer(vlm, chat_about("plain.png", QUESTION))
    text = expected["choices"][0]["message"]["content"]
    content = [
        {"type": "input_image", "image_url": data_url("plain.png"), "detail": "auto"},
        {"type": "input_text", "text": QUESTION},
    ]
    response = vlm.client().responses.create(
        model=vlm.name,
        input=[{"role": "user", "content": content}],
        temperature=0,
        max_output_tokens=8,
    )
    assert response.output_text == text

    data = base64.b64encode(vision_file("plain.png").read_bytes()).decode()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    messages = [{"role": "user", "content": [image, {"type": "text", "text": QUESTION}]}]
    client = anthropic.Anthropic(base_url=vlm.url, api_key="none", max_retries=0).messages
    said = client.create(
        model=vlm.name, messages=messages, max_tokens=8, extra_body={"temperature": 0}
    )
    assert said.content[0].text == text
    counted = client.count_tokens(model=vlm.name, messages=messages)
    assert counted.input_tokens == expected["usage"]["prompt_tokens"]


def test_a_tool_may_return_a_screenshot(vlm):
    call = {"id": "one", "type": "function", "function": {"name": "look", "arguments": "{}"}}

    def after(name):
        result = {"role": "tool", "tool_call_id": "one", "content": [image_part(data_url(name))]}
        messages = [
            {"role": "user", "content": "Look"},
            {"role": "assistant", "tool_calls": [call]},
        ]
        return scored(vlm, messages=[*messages, result])

    assert after("china.jpg") != after("flower.jpg")


def test_text_that_looks_like_a_picture_stays_text(vlm):
    plain = answer(vlm, chat_about("A", "china.jpg", "B"))["usage"]["prompt_tokens"]
    odd = answer(vlm, chat_about("A<image>", "china.jpg", "B<image>"))["usage"]["prompt_tokens"]
    assert odd == plain + 2
    answer(vlm, chat_about("<image>\uffff", "china.jpg", "\ufffe"))
    answer(vlm, chat_about("<image>\uffff"))


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("china.tiff", "not a JPEG, PNG, WebP or GIF"),
        ("vast.png", "9000 by 9000 pixels"),
        (image_part("data:image/png,abc"), "not in base64"),
        (image_part("data:image/png;base64,"), "neither a URL"),
        (image_part("file:///etc/hostname"), "neither a URL"),
        (image_part("http://127.0.0.1:9/a.png"), "media.hosts does not list"),
        (video_part("data:video/mp4;base64,AAAAAAAA"), "not a whole MP4"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_picture_is_refused_by_its_place(vlm, part, words):
    error = refusal(vlm, "china.jpg", part)
    assert error["param"] == "messages[0].content[1]"
    assert words in error["message"]


def test_a_video_is_sampled_by_time_and_not_by_frame(vlm):
    """As a screen recording has it: a second of motion, and then a frame each second."""
    frames = [Image.new("RGB", (32, 32), (4 * index, 0, 0)) for index in range(56)]
    file = io.BytesIO()
    lengths = [20] * 50 + [1000] * 6
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=lengths)
    messages = chat_about(video_part(data_url(file.getvalue())))["messages"]
    tokens = vlm.post("/tokenize", {"messages": messages}).json()["tokens"]
    prompt = vlm.post("/detokenize", {"tokens": tokens}).json()["prompt"]
    assert re.findall(r"Frame from 00:0(\d)", prompt) == list("012346")


def test_a_data_url_may_be_percent_encoded(vlm):
    plain = data_url("faded.png")
    assert "+" in plain
    replies = [
        answer(vlm, chat_about(image_part(url))) for url in (plain, plain.replace("+", "%2B"))
    ]
    assert replies[0]["choices"] == replies[1]["choices"]


def test_an_image_that_is_cut_short_is_refused(vlm):
    for name in ["china.jpg", "plain.png", "lossy.webp"]:
        whole = vision_file(name).read_bytes()
        assert "damaged" in refusal(vlm, image_part(data_url(whole[: len(whole) // 2])))["message"]


def test_a_playlist_opens_no_other_file(vlm):
    playlist = f"ffconcat version 1.0\nfile '{vision_file('clip.mp4')}'\n".encode()
    assert "not a whole MP4" in refusal(vlm, video_part(data_url(playlist)))["message"]


def test_too_many_pictures_are_refused_before_all_are_prepared(vlm):
    parts = [image_part(data_url(another_file_of("one-pixel.png", n))) for n in range(500)]
    error = refusal(vlm, *parts)
    assert error["code"] == "context_length_exceeded"
    assert "but 6 of them" in error["message"]
    vlm.wait_idle()


def test_a_model_of_text_says_that_it_takes_no_pictures(tiny):
    assert "send only text" in refusal(tiny, "china.jpg")["message"]


@pytest.mark.parametrize(
    "flags", [["--tensor-parallel", 2], ["--prefill", 1, "--decode", 1], ["--media-cpus", 2]]
)
def test_other_layouts_see_the_same(serve, flags):
    case = answers()["tiny"]["several"]
    assert_allclose(
        first_logprobs(serve(tiny_smolvlm(), *flags), case), case["logprobs"], atol=0.05
    )
