"""A minute of the soak that `tools/measure soak` runs for as long as one likes."""

import pytest
from namespaces import needs_namespaces
from soak import soaking


@needs_namespaces
@pytest.mark.timeout(600)
def test_no_fault_fails_a_request_changes_an_answer_or_loses_anything(tmp_path):
    with soaking(tmp_path, seed=1) as soak:
        soak.run(seconds=40)
    assert len(soak.played) == 6
