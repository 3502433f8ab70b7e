"""One module for each system that messages go to."""
