"""Feed a session's recorded inputs through the engine again."""
