"""A session's folder. The journal is the truth, and every other file derives from it."""
