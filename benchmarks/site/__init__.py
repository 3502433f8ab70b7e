"""A whole site on one machine: simulated pools, real services and real brokers."""
