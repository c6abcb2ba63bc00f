"""Dataset cards, made from a repo's manifests, and the description of a task that `info` shares."""
