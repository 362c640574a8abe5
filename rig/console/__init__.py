"""The operator's console. It runs in a process of its own, and reads the session's files."""
