"""What the runner serves on a sandbox's loopback: the validator, the proxy and the models."""
