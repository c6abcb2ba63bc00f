"""A task on disk: its folders, its records, and how it is changed in one step."""
