"""HTCondor's own timers at their defaults, in seconds: one name for each."""

UPDATE_INTERVAL = 300
"""UPDATE_INTERVAL, SCHEDD_INTERVAL, MASTER_UPDATE_INTERVAL and NEGOTIATOR_UPDATE_INTERVAL: a daemon sends its ad."""
AD_DELAY = UPDATE_INTERVAL + 30
"""The longest that a change takes to show in a healthy daemon's ad, with our wait for the next poll."""
COLLECTOR_UPDATE_INTERVAL = 900
CLASSAD_LIFETIME = 900
"""The collector keeps an ad this long without an update, and looks for stale ones just as often."""
AD_EXPIRY = 2 * CLASSAD_LIFETIME
"""The longest that the collector goes on serving a dead daemon's ad."""
STATISTICS_WINDOW = 1200
"""STATISTICS_WINDOW_SECONDS: what the attributes named Recent... cover."""
NEGOTIATOR_INTERVAL = 60
POLLING_INTERVAL = 5
"""A startd applies its policy to the jobs that it runs."""
JOB_LEASE_DURATION = 2400
"""A shadow and a starter that lost each other give up on the job after this long."""
NOT_RESPONDING_TIMEOUT = 3600
"""A parent kills a child that has sent no keep-alive for this long."""
LONGEST_HANG = NOT_RESPONDING_TIMEOUT + 300
"""That timeout with its jitter of 5% and the parent's next scan."""
MASTER_BACKOFF_CEILING = 3600
LONGEST_BACKOFF = MASTER_BACKOFF_CEILING + 300
"""The longest between two starts of a daemon that keeps crashing: the master's wait, and a short life."""
