"""Run groups on disk. Grading, reports and audits read them without running anything."""
