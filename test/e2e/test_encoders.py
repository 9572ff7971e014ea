"""Embedders, rerankers and classifiers answer as sentence-transformers and transformers do."""

import base64
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai
import pytest
from encoder_models import CLASSIFIER, EMBEDDER, MODELS, RERANKER, answers
from harness import Server
from huggingface_hub import try_to_load_from_cache
from numpy.testing import assert_allclose

# The first run installs PyTorch, and exports three models.
pytestmark = pytest.mark.timeout(1800)


def start(model, *flags, **options):
    return Server(model, *flags, **options).after_export()


def shared(model):
    @pytest.fixture(scope="module")
    def fixture():
        with start(model) as server:
            yield server

    return fixture


embedder = shared(EMBEDDER)
reranker = shared(RERANKER)
classifier = shared(CLASSIFIER)


def folder_of(name):
    return Path(try_to_load_from_cache(name, "config.json")).parent


def linked_copy(source, folder):
    for file in source.rglob("*"):
        if file.is_file():
            link = folder / file.relative_to(source)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(file.resolve())
    return folder


def change_config(folder, **fields):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").unlink()
    (folder / "config.json").write_text(json.dumps(config | fields))


def given(name):
    return answers()["inputs"][name]


def create_embeddings(server, texts, **options):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0) as client:
        return client.embeddings.create(model=server.name, input=texts, **options)


def embed(server, texts, **options):
    data = create_embeddings(server, texts, **options).data
    assert [each.index for each in data] == list(range(len(data)))
    return [each.embedding for each in data]


def assert_same(actual, expected):
    """Within what another order of float32 sums makes."""
    assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_embeddings_equal_those_of_sentence_transformers(embedder):
    expected = answers()["embedder"]
    reply = create_embeddings(embedder, given("texts"))
    assert_same([each.embedding for each in reply.data], expected["vectors"])
    assert reply.usage.prompt_tokens == sum(map(len, expected["tokens"]))
    assert_same(embed(embedder, given("texts")[1]), expected["vectors"][1:2])
    assert_same(embed(embedder, expected["tokens"]), expected["vectors"])


def test_base64_holds_the_same_floats_in_the_same_order(embedder):
    packed = embed(embedder, given("texts"), encoding_format="base64")
    vectors = [np.frombuffer(base64.b64decode(each), "<f4") for each in packed]
    assert_same(vectors, answers()["embedder"]["vectors"])


def test_each_of_many_clients_gets_its_own_answer(embedder):
    texts, vectors = given("texts"), answers()["embedder"]["vectors"]

    def ask(number):
        places = [(number + step * step) % len(texts) for step in range(1 + number % 3)]
        body = {"model": embedder.name, "input": [texts[place] for place in places]}
        if number % 7 == 0:
            reply = embedder.post("/v1/embeddings", body | {"input": [[101, 30522]]})
            assert reply.status == 400
            assert b"30522" in reply.body
        else:
            data = embedder.post("/v1/embeddings", body).json()["data"]
            assert_same([each["embedding"] for each in data], [vectors[place] for place in places])

    with ThreadPoolExecutor(32) as clients:
        list(clients.map(ask, range(96)))


def test_a_long_text_is_cut_only_on_request(embedder):
    with pytest.raises(openai.BadRequestError, match=r"input\[1\] has \d+ tokens.*limit is 512"):
        embed(embedder, ["short", given("long")])
    for limit, name in [(-1, "long_at_512"), (256, "long_at_256")]:
        vectors = embed(embedder, given("long"), extra_body={"truncate_prompt_tokens": limit})
        assert_same(vectors, [answers()["embedder"][name]])


def test_an_embedder_answers_mlflow_scoring_too(embedder):
    reply = embedder.post("/invocations", {"inputs": given("texts")}).json()
    assert_same(reply["predictions"]["embedding"], answers()["embedder"]["vectors"])


def test_an_exported_embedder_follows_its_own_files():
    with start("sentence-transformers/all-MiniLM-L6-v2") as server:
        assert_same(embed(server, given("texts")), answers()["embedder"]["vectors"])
        vectors = embed(server, given("long"), extra_body={"truncate_prompt_tokens": -1})
        assert_same(vectors, [answers()["embedder"]["long_at_256"]])


def test_every_pooling_dense_modules_and_a_default_prompt():
    expected = answers()["every-module"]
    with start(MODELS / "every-module") as server:
        assert_same(embed(server, given("texts")), expected)


def rerank(server, query, **fields):
    body = {"model": server.name, "query": query, "documents": given("documents")}
    reply = server.post("/v1/rerank", body | fields)
    assert reply.status == 200, reply.body
    return reply.json()


def assert_ranked_alike(server, expected):
    for name, query in [("short_query", given("query")), ("long_query", given("long")[:3000])]:
        results = rerank(server, query)["results"]
        scores = [each["relevance_score"] for each in results]
        assert scores == sorted(scores, reverse=True)
        assert sorted(each["index"] for each in results) == list(range(len(expected[name])))
        assert_allclose(scores, [expected[name][each["index"]] for each in results], atol=1e-4)


def test_reranking_equals_a_cross_encoder(reranker):
    assert_ranked_alike(reranker, answers()["reranker"])


def test_a_document_that_was_cut_is_named(reranker):
    [warning] = rerank(reranker, given("query"))["meta"]["warnings"]
    assert str(given("documents").index(given("long"))) in warning
    assert not rerank(reranker, given("query"), max_tokens_per_doc=50)["meta"].get("warnings")


def test_a_multilingual_reranker():
    expected = answers()["multilingual"]
    with start(MODELS / "multilingual") as server:
        assert_ranked_alike(server, expected)


def assert_classified_alike(reply, expected):
    assert reply.status == 200, reply.body
    actual = reply.json()["predictions"]
    assert actual["label"] == [row[0]["label"] for row in expected]
    assert_same(actual["score"], [row[0]["score"] for row in expected])
    by_label = [sorted(row, key=lambda each: each["label"]) for row in expected]
    assert_same(actual["scores"], [[each["score"] for each in row] for row in by_label])


def test_classes_equal_those_of_the_pipeline(classifier):
    expected = answers()["classifier"]
    assert {row[0]["label"] for row in expected["texts"]} == {"NEGATIVE", "POSITIVE"}
    reply = classifier.post("/invocations", {"inputs": given("texts")})
    assert_classified_alike(reply, expected["texts"])
    pairs = [{"text": given("query"), "text_pair": text} for text in given("texts")]
    reply = classifier.post("/invocations", {"dataframe_records": pairs})
    assert_classified_alike(reply, expected["pairs"])


def test_a_classifier_cuts_a_long_text_only_on_request(classifier):
    body = {"inputs": [given("long")]}
    refusal = classifier.post("/invocations", body)
    assert refusal.status == 400
    assert "truncate" in refusal.json()["message"]
    reply = classifier.post("/invocations", body | {"params": {"truncate": True}})
    assert_classified_alike(reply, answers()["classifier"]["long"])


def test_a_classifier_answers_open_inference(classifier):
    texts = {"name": "text", "datatype": "BYTES", "shape": [2], "data": ["Superb!", "Dreadful."]}
    reply = classifier.post(f"/v2/models/{classifier.name}/infer", {"inputs": [texts]}).json()
    outputs = {each["name"]: each["data"] for each in reply["outputs"]}
    assert outputs["label"] == ["POSITIVE", "NEGATIVE"]


def test_an_export_is_found_again_by_its_contents(reranker, tmp_path):
    shutil.copytree(folder_of(RERANKER), tmp_path / "copy")
    with start(tmp_path / "copy") as server:
        assert "is exported once" not in server.log()
        assert_ranked_alike(server, answers()["reranker"])


def failure_of(folder):
    server = start(folder)
    try:
        assert server.wait_exit() == 1
        return server.log()
    finally:
        server.close()


def test_a_models_own_code_is_never_run(tmp_path):
    change_config(linked_copy(folder_of(RERANKER), tmp_path), auto_map={"AutoModel": "own.Model"})
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "it needs code of its own" in failure_of(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_graph_without_the_tasks_output_is_refused(tmp_path):
    linked_copy(folder_of(EMBEDDER), tmp_path)
    change_config(tmp_path, architectures=["BertForSequenceClassification"])
    assert "the graph has no output logits" in failure_of(tmp_path)
