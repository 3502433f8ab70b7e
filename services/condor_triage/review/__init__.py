"""Lists what in a configuration will hurt."""
