"""Takes the records of shippers on other hosts over HTTPS, so that a small site needs no Kafka."""
