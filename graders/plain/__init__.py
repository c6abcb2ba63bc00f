"""Scoring a plain file without pandas, whose import takes longer than most grading.

A file is plain if it has exactly the task's columns, the answers' ids, and only cells that both
editions accept. Both then give it the same score. Nothing is refused here: any other file is left
to the task's graders, which the tests hold the declarations here to.
"""
