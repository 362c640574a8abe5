"""Reward devices, each beside its simulator."""
