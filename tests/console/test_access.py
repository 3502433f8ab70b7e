import time

import pytest
from pydantic import ValidationError

from condor_triage.config.console import ConsoleSettings
from condor_triage.console import access
from tests.support.console import TOKEN, incident, running_console

SECRET = "what-only-the-proxy-knows"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    proxy = {"proxy_user_header": "X-Forwarded-User", "proxy_secret": SECRET}
    with running_console(tmp_path_factory.mktemp("state"), url="https://triage.example.org", **proxy) as console:
        console.show(incident())
        yield console


@pytest.fixture
def console(shared):
    shared.stranger.cookies.clear()
    return shared


def sign_in(console, **form):
    return console.stranger.post("/sign-in", data={"token": TOKEN, **form}, headers={"Origin": console.url})


def test_every_route_refuses_a_stranger_on_loopback(console):
    described = console.client.get("/api/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in described.items() for method in methods]
    pages = ["/", "/incidents", "/incidents/a1", "/pools/physics", "/silences", "/report", "/api/openapi.json"]
    assert len(routes) == 11
    for method, path in [*routes, *(("get", page) for page in pages), ("post", "/silences")]:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            response = console.stranger.request(method, path, headers=headers)
            assert response.status_code == 401, path
            assert "alice" not in response.text


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("[::1]:1", 200), ("Triage.example.org", 200), ("other.example.org", 400), ("[", 400)],
)
def test_the_host_header_is_checked(console, host, status):
    assert console.client.get("/", headers={"Host": host}).status_code == status


def test_a_proxys_user_counts_only_with_its_secret(console):
    user, proof = ("X-Forwarded-User", "carol"), ("X-Triage-Proxy-Secret", SECRET)
    for headers in ([user], [proof], [user, (proof[0], "wrong")], [user, user, proof]):
        assert console.stranger.get("/", headers=headers).status_code == 401
    path = "/api/v1/incidents/a1/acknowledgement"
    assert console.stranger.put(path, headers=[user, proof, ("Origin", "https://example.net")]).status_code == 403
    made = console.stranger.put(path, headers=[user, proof, ("Origin", "https://triage.example.org")])
    assert made.json()["by"] == "carol"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, 303),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({}, 403),
    ],
)
def test_a_session_changes_things_only_from_the_consoles_pages(console, headers, status):
    sign_in(console)
    assert console.stranger.post("/incidents/a1/acknowledge", headers=headers).status_code == status


def test_a_session_expires_and_cannot_be_extended(console, monkeypatch):
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    name, _, session = sign_in(console).headers["set-cookie"].partition(";")[0].partition("=")
    for value in (session, f"{int(time.time()) + 999}.{session.partition('.')[2]}", "x.y", ""):
        assert console.stranger.get("/", headers={"Cookie": f"{name}={value}"}).status_code == 401


@pytest.mark.parametrize("then", ["//example.net", "https://example.net", "/\\example.net", "/\t/example.net"])
def test_signing_in_never_leads_to_another_site(console, then):
    location = sign_in(console, then=then).headers["location"]
    assert location[0] == "/"
    assert location[1] not in "/\\\t"


def test_a_large_body_is_refused(console):
    assert sign_in(console, then="x" * 70_000).status_code == 413


@pytest.mark.parametrize(
    "settings",
    [{"proxy_user_header": "X-User"}, {"token": "short"}, {"token": ""}, {"listen": "8618"}, {"url": "example.org"}],
)
def test_unsafe_or_malformed_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        ConsoleSettings(**settings)


def test_signing_out_ends_that_session_for_good_and_no_other(tmp_path):
    with running_console(tmp_path) as console:
        other, own = ({"Cookie": sign_in(console).headers["set-cookie"].partition(";")[0]} for _ in range(2))
        console.stranger.cookies.clear()
        assert console.stranger.post("/sign-out", headers=own | {"Origin": console.url}).status_code == 303
        assert [console.stranger.get("/", headers=cookie).status_code for cookie in (own, other)] == [401, 200]
    with running_console(tmp_path) as console:
        assert [console.stranger.get("/", headers=cookie).status_code for cookie in (own, other)] == [401, 200]


def test_the_name_given_at_signing_in_is_recorded(console):
    sign_in(console, name="Zoë")
    made = console.stranger.put("/api/v1/incidents/a1/acknowledgement", headers={"Origin": console.url})
    assert made.json()["by"] == "Zoë"
