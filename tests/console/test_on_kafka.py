from tests.support.console import coverage, ended, incident, running_console
from tests.support.kafka import kafka, kafka_settings  # noqa: F401


def test_a_console_with_no_state_of_its_own_rebuilds_its_view_from_the_topics(kafka_settings, tmp_path):  # noqa: F811
    with running_console(tmp_path / "first", kafka=kafka_settings) as console:
        console.show(incident(), incident(revision=2, summary="Worse."), ended("old"), coverage())
        console.client.put("/api/v1/incidents/a1/acknowledgement")
        kept, gone = (
            console.client.post("/api/v1/silences", json={"match": {"pool": ["physics"]}, "hours": 1}).json()["id"]
            for _ in range(2)
        )
        console.client.delete(f"/api/v1/silences/{gone}")
    with running_console(tmp_path / "second", kafka=kafka_settings) as console:
        current, old = console.client.get("/api/v1/incidents").json()["incidents"]
        assert (current["summary"], current["silenced_by"], old["id"]) == ("Worse.", [kept], "old")
        assert current["acknowledgement"]["by"] == "console"
        assert console.client.get("/api/v1/pools").json()[0]["health"] == "trouble"
