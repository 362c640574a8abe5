"""The simulated animal, and the simulated rig that it works on, in real or virtual time."""
