from tests.support.story import seconds

ODD = "Plugin {n} could not map /srv/data/run{n}/index"


def test_fires_by_template_with_count_first_time_and_the_upgrade_before(story):
    story.banner(0, "SchedLog", "schedd", "23.9.6")
    story.line(999, "SchedLog", "**** condor_schedd (condor_SCHEDD) pid 81 EXITING WITH STATUS 0")
    story.banner(1000, "SchedLog", "schedd", "24.0.1")
    story.every(10, 1030, 1500, "SchedLog", ODD)
    analysis = story.analysis()
    [lead] = analysis.unexplained
    assert (analysis.incidents, lead.severity) == ([], "info")
    assert lead.summary == (
        'The schedd logged "Plugin <n> could not map <path>" 47 times, '
        "first 30 s after the schedd went from version 23.9.6 to 24.0.1."
    )
    assert (seconds(lead.started_at), seconds(lead.ended_at)) == (1030, 1490)
    assert "run0/index" in lead.evidence[0].text


def test_fires_with_the_reconfiguration_of_another_daemon_on_the_host(story):
    story.line(100, "MasterLog", "Got SIGHUP.  Re-reading config files.")
    story.every(10, 110, 130, "ShadowLog", ODD)
    [lead] = story.analysis().unexplained
    assert lead.summary.endswith("first 10 s after the master was reconfigured.")


def test_the_count_outlasts_the_events_that_are_kept(story):
    story.every(60, 0, 86400, "SchedLog", ODD)
    [lead] = story.analysis().unexplained
    assert ("1,440 times" in lead.summary, seconds(lead.started_at)) == (True, 0)


def test_a_flood_of_wordings_is_counted_together(story):
    for number in range(60):
        story.line(number, "SchedLog", f"cannot {'x' * (number + 1)}")
    leads = story.analysis().unexplained
    assert (len(leads), sum("other wordings were logged 35 times" in lead.summary for lead in leads)) == (26, 1)


def test_near_miss_routine_lines_and_those_that_a_rule_reads(story):
    story.every(
        10,
        0,
        100,
        "SchedLog",
        "Loaded 0 job factories, 0 were paused, 0 failed to load",
        "DaemonCore: Can't receive command request from 192.0.2.4 (perhaps a timeout?)",
        "ReliSock::get_x509_delegation(): delegation failed: X509Credential::Request() failed",
        "ERROR - Staging of job files failed!",
    )
    assert story.analysis().unexplained == []
