"""Helpers that know nothing of tasks: files, threads, locks, progress bars and wording."""
