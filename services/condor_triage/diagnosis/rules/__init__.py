"""One module per diagnosis. Each defines RULE; the catalogue finds it by itself."""
