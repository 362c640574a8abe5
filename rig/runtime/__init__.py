"""Running a session: devices, threads and helper processes around the engine."""
