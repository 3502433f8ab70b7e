"""The bus on Apache Kafka, through kafka-python."""

from condor_triage.bus.kafka.bus import KafkaBus

__all__ = ["KafkaBus"]
