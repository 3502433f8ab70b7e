"""Says what is wrong with an HTCondor pool, who or what causes it, and how to fix it."""
