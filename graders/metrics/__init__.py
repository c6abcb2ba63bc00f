"""Pure functions from the truth and the predictions to a number.

scikit-learn and SciPy take a second to import, so each function that needs one imports it.
"""
