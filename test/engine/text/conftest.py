import pytest
from text_probe import Probe, real_model


@pytest.fixture
def probe():
    with Probe() as running:
        yield running
        running.kill()


@pytest.fixture(scope="session")
def smollm2_folder():
    return real_model("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def transformers_tokenizer(smollm2_folder):
    # Importing takes seconds, which a run of other tests need not pay.
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(smollm2_folder)
