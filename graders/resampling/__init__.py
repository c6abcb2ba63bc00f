"""How much of a score is luck: the test set is drawn again, and the predictions are shuffled.

Every grader returns its paired rows with its score, so this is written once for all of them.
`groups` says which rows are drawn together, `rescoring` scores one draw or shuffle quickly, and
`figures` turns many of those into a grade's fields.
"""
