"""Carries records between stages: SQLite on one machine, Kafka for a site."""
