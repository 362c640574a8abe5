"""The bundled rig and protocol files."""
