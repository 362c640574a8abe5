"""The controller: task API and engine, sessions, subjects, console and command line."""
