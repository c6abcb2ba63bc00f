"""From a submission and the answers to a score. A submission is valid when the reference scores it.

A grader has two methods, `load` and `score`, so that a batch reads each task's answers once. Most
are a `TableGrader`, declared in `tasks/` from the parts in `pairing`, `cells` and `metrics/`. Where
the reference has a fault, `repaired/` declares a second grader as a difference from the first.
"""
