"""The records that stages exchange and store."""
