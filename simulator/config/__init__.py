"""Reading a config: YAML to a `Document` that knows its lines, then to a checked `Config`."""
