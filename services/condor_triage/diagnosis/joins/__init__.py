"""What several rules need to know about HTCondor, pieced together from its logs and ads."""
