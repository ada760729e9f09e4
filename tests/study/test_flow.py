import pytest
from prefect.client.schemas.filters import FlowFilter

from lvqfro import InputError
from lvqfro.flows import study


def test_the_flow_writes_its_results_and_shows_them(prefect_api, customers, save, quick, tmp_path):
    sources = [save(customers), save(customers[5:], "later.csv")]
    results = study(tmp_path / "out", sources, quick.model_dump() | {"leaky": True})
    assert results.scores.shape == (2 * 7, 7)
    assert (tmp_path / "out" / "leaky-summary.md").exists()
    (artifact,) = [each for each in prefect_api.read_artifacts() if each.key == "leaky-study"]
    assert "LEAKY" in artifact.data
    assert "(data:image/png;base64,iVBOR" in artifact.data


@pytest.mark.parametrize("settings", [{}, {"folds": 1}])
def test_a_password_reaches_no_record(prefect_api, tmp_path, caplog, settings):
    with pytest.raises(InputError) as raised:
        study(tmp_path, ["unknown://me:hunter2@127.0.0.1/db"], settings)
    runs = prefect_api.read_flow_runs(flow_filter=FlowFilter(name={"any_": ["study"]}))
    assert any(run.state.is_failed() for run in runs)
    assert "hunter2" not in f"{raised.value} {caplog.text} {[run.model_dump() for run in runs]}"
