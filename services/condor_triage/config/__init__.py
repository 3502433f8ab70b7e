"""Settings from one TOML file, CONDOR_TRIAGE_* variables and flags."""
