"""From what streams and records state to each request counted once. No I/O."""
