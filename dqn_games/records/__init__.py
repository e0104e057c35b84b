"""Games as people write them down: notation and saved games."""
