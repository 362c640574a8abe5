"""Device drivers, each beside its simulator."""
