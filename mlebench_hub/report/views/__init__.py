"""The tables and plots of a report, in no particular file format."""
