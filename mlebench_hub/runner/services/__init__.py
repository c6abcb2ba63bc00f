"""What the runner serves on a sandbox's loopback: the validator and the proxy."""
