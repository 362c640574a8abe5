"""The bundled tasks, one to a file."""
