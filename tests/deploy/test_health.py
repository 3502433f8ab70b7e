import contextlib
import socket
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from condor_triage.errors import UserError
from condor_triage.runtime.health import MAX_CLIENTS, STUCK_AFTER, serving_health
from condor_triage.runtime.stage import Stage
from tests.lab import wait_for


@pytest.fixture
def stages():
    return [Stage("shipper"), Stage("correlator")]


@pytest.fixture
def client(stages):
    with serving_health("127.0.0.1:0", stages) as port, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        yield client


def statuses(client):
    return client.get("/healthz").status_code, client.get("/readyz").status_code


def test_a_process_is_ready_when_every_stage_is_and_unhealthy_only_when_one_is_stuck(client, stages):
    shipper, correlator = stages
    shipper.beat()
    assert statuses(client) == (200, 503)
    assert client.get("/readyz").text == "shipper: ready\ncorrelator: not ready\n"
    correlator.beat()
    assert statuses(client) == (200, 200)
    shipper.stopping.set()
    assert statuses(client) == (200, 503)
    correlator.last_beat = time.monotonic() - STUCK_AFTER - 1
    assert statuses(client) == (503, 503)
    assert client.get("/").status_code == 404


def test_stages_share_metric_names_and_labels_stay_text(client, stages):
    pool = 'a "pool"\\\nfake_metric 1'
    stages[0].count("dropped", 2, pool=pool)
    stages[1].count("dropped")
    stages[1].gauge("lag", 7)
    families = {family.name: family for family in text_string_to_metric_families(client.get("/metrics").text)}
    assert [(each.name, each.labels, each.value) for each in families["condor_triage_dropped"].samples] == [
        ("condor_triage_dropped_total", {"stage": "shipper", "pool": pool}, 2),
        ("condor_triage_dropped_total", {"stage": "correlator"}, 1),
    ]
    assert (families["condor_triage_lag"].type, families["condor_triage_lag"].samples[0].value) == ("gauge", 7)
    assert "fake_metric" not in families


def test_idle_connections_are_limited_and_give_their_places_back(client):
    def answers():
        with contextlib.suppress(httpx.TransportError):
            return client.get("/healthz").is_success

    with contextlib.ExitStack() as idle:
        for _ in range(MAX_CLIENTS):
            idle.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))
        assert not answers()
    wait_for(answers, "an answer")


def test_a_port_in_use_is_the_users_to_mend(client):
    with pytest.raises(UserError, match="in use"), serving_health(client.base_url.netloc.decode(), []):
        pass
