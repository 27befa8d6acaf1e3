"""Sources that are not on this machine's disk. Each kind is a function from a `Look` to a `Snapshot`."""
