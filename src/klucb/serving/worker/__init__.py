"""What every request needs, whatever it serves: a lock, a clock, tokens and an outbox."""
