"""Takes log lines from Fluent Bit and Fluentd."""
