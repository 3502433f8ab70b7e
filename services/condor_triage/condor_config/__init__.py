"""HTCondor's configuration, as `condor_config_val` prints it."""
