"""Rig and protocol files."""
