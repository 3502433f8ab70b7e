from condor_triage.report.wrapping import wrapped


def test_a_command_of_any_length_stays_on_one_line():
    command = "`condor_q -allusers -constraint 'JobStatus == 5 && HoldReasonCode == 13' -af:jh Owner HoldReason Iwd`"
    assert wrapped(f"List them with {command} and mend the path.", 40, "Fix ") == [
        "Fix List them with",
        f"    {command}",
        "    and mend the path.",
    ]
