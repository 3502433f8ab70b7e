"""Which findings become one incident, apart from any rule."""

import pytest

from condor_triage.diagnosis.causes import ALL_NODES, COLLECTOR, Component, Layer, disk, jobs_of, mount, whole_host
from condor_triage.diagnosis.explaining import Roles
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.folding import fold

ROLES = Roles({"collector": frozenset({"cm"}), "schedd": frozenset({"ap"})}, frozenset({"ep"}))
SCHEDD = Component("ap", "schedd")


def found(kind, layer=None, started=1000, ended=2000, **more):
    times = {"started": started, "detected": started, "last_seen": ended or started, "ended": ended}
    words = {"host": "ap", "subject": "schedd", "severity": "warning", "confidence": "high", "summary": kind}
    return Finding(kind=kind, layer=layer, **times | words | more)


def faults(*findings):
    return fold(findings, ROLES)


def folded(*findings):
    return sorted((fault.cause.kind, sorted(item.kind for _, item in fault.symptoms)) for fault in faults(*findings))


TOGETHER, APART = [("cause", ["effect"])], [("cause", []), ("effect", [])]


@pytest.mark.parametrize(
    ("broken", "needed", "expected"),
    [
        (SCHEDD, Component("ap.example.org", "schedd"), TOGETHER),
        (SCHEDD, Component("ap", "schedd@second"), APART),
        (SCHEDD, Component("ap2", "schedd"), APART),
        (Component("cm", "shared_port"), COLLECTOR, TOGETHER),
        (Component("ap", "shared_port"), COLLECTOR, APART),
        (Component("ap", "master"), disk("ap"), APART),
        (whole_host("ep"), Component("ep", "startd"), TOGETHER),
        (whole_host("ep"), COLLECTOR, APART),
        (Component("ep", "collector"), COLLECTOR, APART),
        (Component("ep", "startd"), ALL_NODES, APART),
        (ALL_NODES, Component("ep", "startd"), TOGETHER),
        (mount("ap", "/home"), mount("ap"), TOGETHER),
        (mount("ap", "/home"), mount("ap", "/data"), APART),
        (jobs_of("alice"), jobs_of("bob", "ap"), APART),
        (jobs_of(), jobs_of("bob", "ap"), TOGETHER),
    ],
)
def test_a_cause_must_break_what_the_effect_needs(broken, needed, expected):
    assert (
        folded(found("cause", Layer.DAEMON, breaks=[broken]), found("effect", Layer.JOBS, needs=[needed])) == expected
    )


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        pytest.param({"started": 950}, TOGETHER, id="begins with it"),
        pytest.param({"started": 800}, APART, id="began before it"),
        pytest.param({"started": 800, "started_within": 330}, TOGETHER, id="is dated roughly"),
        pytest.param({"started": 2200, "ended": 2250}, APART, id="begins after its end"),
        pytest.param({"started": 4000, "ended": 4000, "noticed_after": 3900}, TOGETHER, id="shows late by a timer"),
        pytest.param({"ended": 2500}, APART, id="outlasts it"),
        pytest.param({"layer": Layer.DAEMON}, APART, id="lies in the same layer"),
    ],
)
def test_the_times_and_layers_must_fit(effect, expected):
    cause = found("cause", Layer.DAEMON, breaks=[SCHEDD])
    assert folded(cause, found("effect", **{"layer": Layer.JOBS, "needs": [SCHEDD]} | effect)) == expected


@pytest.mark.parametrize(("started", "expected"), [(1010, TOGETHER), (1500, APART), (1990, TOGETHER)])
def test_a_cause_of_moments_explains_nothing_between_them(started, expected):
    cause = found("cause", Layer.CLOCK, breaks=[whole_host("ap")], instants=[1000, 2000])
    assert folded(cause, found("effect", Layer.DAEMON, started, needs=[SCHEDD])) == expected


@pytest.mark.parametrize(("now", "count"), [(2500, 1), (6000, 2)])
def test_a_symptom_that_stays_open_is_not_hidden_in_an_incident_that_has_ended(now, count):
    down = found("down", Layer.JOBS, 1500, None, needs=[SCHEDD])
    assert len(fold([found("cause", Layer.DAEMON, breaks=[SCHEDD]), down], ROLES, now)) == count


def test_a_chain_is_one_incident():
    full = found("full", Layer.RESOURCE, breaks=[disk("cm", "/var")])
    crashes = found("crashes", Layer.DAEMON, needs=[disk("cm")], breaks=[Component("cm", "collector")])
    [fault] = faults(found("stalled", Layer.MATCHMAKING, needs=[COLLECTOR]), crashes, full)
    assert sorted((cause, item.kind) for cause, item in fault.symptoms) == [("crashes", "stalled"), ("full", "crashes")]


def test_a_guess_and_a_forecast_are_replaced_and_are_no_symptoms():
    sure = found("sure", Layer.DAEMON, breaks=[SCHEDD])
    assert folded(sure, found("guess", confidence="medium", alternatives=["sure"])) == [("sure", [])]
    assert folded(sure, found("guess", Layer.DAEMON, confidence="low", needs=[SCHEDD])) == [("sure", [])]
    assert folded(sure, found("forecast", Layer.FORECAST, 0, 1000, needs=[SCHEDD])) == [("sure", [])]
    assert len(folded(sure, found("other", Layer.DAEMON, confidence="medium", needs=[SCHEDD]))) == 2


def test_a_later_stall_that_names_no_mount_is_not_the_last_one_come_back():
    assert len(faults(found("stall", origin="/home"), found("stall", None, 2400, None, confidence="medium"))) == 2


@pytest.mark.parametrize("started", [1000, 2400], ids=["at once", "soon after"])
def test_another_mount_is_another_incident(started):
    home, data = found("stall", origin="/home"), found("stall", None, started, started + 500, origin="/data")
    guess = found("stall", None, 990, 1400, confidence="medium")
    assert sorted((fault.cause.origin, len(fault.occurrences)) for fault in faults(home, data, guess)) == [
        ("/data", 1),
        ("/home", 1),
    ]


def test_one_mount_is_one_incident_whatever_it_holds_up_and_lasts_as_long_as_any():
    shadows = found("shadows", Layer.LOAD, 1000, None, origin="/home", subject="shadow")
    [fault] = faults(shadows, found("schedd", Layer.DAEMON, 1200, 1300, origin="/home"))
    assert (fault.cause.kind, fault.cause.started, fault.cause.ended, len(fault.symptoms)) == ("schedd", 1000, None, 1)


def test_the_start_comes_from_the_source_that_dates_it_best():
    [fault] = faults(found("stall", None, 900, started_within=300, detected=1100), found("stall", started_within=2))
    assert fault.cause.started == 1000


def test_of_two_as_sure_the_one_that_knows_the_mount_words_the_incident():
    probed = found("stall", origin="/home", confidence="medium", summary="on /home")
    [fault] = faults(probed, found("stall", None, 1001, None, confidence="medium", summary="silent"))
    assert fault.cause.summary == "on /home"


def test_what_a_mount_holds_up_after_it_was_well_again_is_told_in_its_own_words():
    starters = found("starters", Layer.JOB_NEEDS, 2100, None, origin="/home", subject="starter")
    assert folded(found("schedd", Layer.RESOURCE, origin="/home"), starters) == [("schedd", []), ("starters", [])]
