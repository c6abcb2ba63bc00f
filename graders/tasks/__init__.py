"""One grader per task, in the module of its family."""
