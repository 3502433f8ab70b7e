import json

from tests.analyze.inputs import hosts, write
from tests.logs.reading import START, line

PLAIN = line(0, "x")


def banner(address):
    return line(0, f"DaemonCore: command socket at <{address}>")


def ads(folder, *kinds_and_hosts):
    dump = [
        {
            "MyType": kind,
            "Name": host,
            "Machine": host,
            "LastHeardFrom": START,
            "MyAddress": f"<192.0.2.{n}:9618?noUDP>",
        }
        for n, (kind, host) in enumerate(kinds_and_hosts)
    ]
    write(folder / "ads.json", json.dumps(dump, indent=1))


def test_a_log_without_a_banner_has_its_neighbours_host(tmp_path):
    write(tmp_path / "ShadowLog", banner("192.0.2.1:9618?alias=ap1.example.org&noUDP"))
    write(tmp_path / "CollectorLog", banner("192.0.2.2:9618?alias=cm.example.org"))
    write(tmp_path / "SchedLog", PLAIN)
    write(tmp_path / "NegotiatorLog", PLAIN)
    assert {("SchedLog", "ap1.example.org"), ("NegotiatorLog", "cm.example.org")} < hosts(tmp_path)


def test_the_only_ad_of_a_daemon_names_its_log(tmp_path):
    ads(tmp_path, ("Scheduler", "ap1.example.org"), ("Negotiator", "cm.example.org"))
    write(tmp_path / "SchedLog", PLAIN)
    write(tmp_path / "NegotiatorLog", PLAIN)
    assert hosts(tmp_path) == {("SchedLog", "ap1.example.org"), ("NegotiatorLog", "cm.example.org")}


def test_short_names_of_folders_and_files_are_spelled_as_in_the_ads(tmp_path):
    ads(tmp_path, *(("Scheduler", f"ap{number}.example.org") for number in range(3)))
    write(tmp_path / "AP1" / "log" / "SchedLog", PLAIN)
    write(tmp_path / "flat" / "SchedLog.ap2", PLAIN)
    assert hosts(tmp_path) == {("SchedLog", "ap1.example.org"), ("SchedLog", "ap2.example.org")}


def test_an_old_banner_without_alias_is_matched_by_address(tmp_path):
    ads(tmp_path, ("Scheduler", "ap0.example.org"), ("Scheduler", "ap1.example.org"))
    write(tmp_path / "SchedLog", banner("192.0.2.1:4000"))
    assert hosts(tmp_path) == {("SchedLog", "ap1.example.org")}


def test_two_unnamed_folders_stay_two_hosts(tmp_path):
    ads(tmp_path, ("Scheduler", "ap1.example.org"))
    write(tmp_path / "north" / "var" / "log" / "condor" / "SchedLog", PLAIN)
    write(tmp_path / "south" / "var" / "log" / "condor" / "SchedLog", PLAIN)
    assert hosts(tmp_path) == {("SchedLog", "north"), ("SchedLog", "south")}


def test_a_folder_of_older_files_belongs_to_the_host_above_it(tmp_path):
    write(tmp_path / "log" / "SchedLog", banner("192.0.2.1:9618?alias=ap1.example.org"))
    write(tmp_path / "log" / "old" / "SchedLog.1", line(-5, "x"))
    assert hosts(tmp_path) == {("SchedLog", "ap1.example.org")}


def test_addresses_that_never_end_name_no_host(tmp_path):
    write(tmp_path / "SchedLog", line(0, "command socket at <192.0.2.1:" * 4000))
    assert hosts(tmp_path) == {("SchedLog", "unnamed-host")}
