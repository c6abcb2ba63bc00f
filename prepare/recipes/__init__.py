"""One recipe per task, in the package of its family. Modules named `_*` hold shared steps.

A recipe is a function `prepare(raw, out)`. If the editions differ in their data, it also takes
the keyword `fixed`, which is false for edition v1.
"""
