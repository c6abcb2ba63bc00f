from support.engines import dockerd  # noqa: F401
from support.runs import lab  # noqa: F401
from support.sandboxes import bench  # noqa: F401
