"""The animal's screen, drawn by PsychoPy in a process of its own."""
