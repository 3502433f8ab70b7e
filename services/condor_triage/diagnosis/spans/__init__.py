"""Ways to find the stretches of time in which something was wrong."""
