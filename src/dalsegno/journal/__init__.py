"""What a run's records are and what follows from them. Nothing here does I/O."""
