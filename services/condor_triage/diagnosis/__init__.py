"""The engine: a pure function from a sequence of observations to incidents."""
