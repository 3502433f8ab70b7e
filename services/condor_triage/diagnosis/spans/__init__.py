"""Ways to find the spans of time in which something was wrong."""
