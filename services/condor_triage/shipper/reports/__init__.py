"""Reports on the host: its configuration, its headroom and its credentials."""
