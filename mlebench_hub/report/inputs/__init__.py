"""Finding and reading grading reports and audits."""
