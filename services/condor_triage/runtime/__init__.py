"""What every long-running stage shares: stopping, health, metrics and logging."""
