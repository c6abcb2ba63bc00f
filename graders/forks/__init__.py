"""Running the code of a task that was written for a fork of the reference."""
