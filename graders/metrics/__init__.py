"""Pure functions from the truth and the predictions to a number.

Importing scikit-learn takes longer than most grading, so the metrics are written in NumPy, and the
tests hold them to its results. SciPy is as slow, so each function that needs it imports it.
"""
