"""From Kaggle's zip to `prepared/`. A recipe says what goes where, and the engine does it.

These names are all that a recipe needs, a custom task's included.
"""

from mlebench_hub.prepare.output import Output
from mlebench_hub.prepare.source import File, Source
from mlebench_hub.prepare.splits import holdout, holdout_groups

__all__ = ["File", "Output", "Source", "holdout", "holdout_groups"]
