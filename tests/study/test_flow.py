import pytest
from prefect import get_client
from prefect.testing.utilities import prefect_test_harness

from lvqfro import InputError
from lvqfro.flows import study


@pytest.fixture(scope="module")
def client():
    with prefect_test_harness(server_startup_timeout=180), get_client(sync_client=True) as client:
        yield client


def test_the_flow_writes_its_results_and_shows_them(client, customers, save, quick, tmp_path):
    sources = [save(customers), save(customers[5:], "later.csv")]
    results = study(tmp_path / "out", sources, quick.model_dump() | {"leaky": True})
    assert results.scores.shape == (2 * 7, 7)
    assert (tmp_path / "out" / "leaky-summary.md").exists()
    (artifact,) = client.read_artifacts()
    assert artifact.key == "leaky-study"
    assert "LEAKY" in artifact.data
    assert "(data:image/png;base64,iVBOR" in artifact.data


@pytest.mark.parametrize("settings", [{}, {"folds": 1}])
def test_a_password_reaches_no_record(client, tmp_path, caplog, settings):
    with pytest.raises(InputError) as raised:
        study(tmp_path, ["unknown://me:hunter2@127.0.0.1/db"], settings)
    runs = client.read_flow_runs()
    assert any(run.state.is_failed() for run in runs)
    assert "hunter2" not in f"{raised.value} {caplog.text} {[run.model_dump() for run in runs]}"
