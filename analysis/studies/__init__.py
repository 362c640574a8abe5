"""The analyses of whole papers. Each subpackage has `run(study: Study) -> Iterator[Panel]`."""
