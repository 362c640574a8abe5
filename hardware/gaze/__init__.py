"""Eye trackers over LSL, and a simulated one."""
