"""The recipe of every task that has `[data]` in its `task.toml`: one table, and perhaps files."""
