"""The benchmark as a task of Inspect: `inspect eval mlebench_hub/mle_bench`.

Every `inspect` command imports this package, so the rest of ours is imported only when it is used.
"""

from inspect_ai import Task, task
from inspect_ai._util.error import PrerequisiteError  # the one error shown without a traceback
from inspect_ai.tool import Tool, tool

from mlebench_hub.errors import MLEBenchHubError, explain

__all__ = ["mle_bench", "validate_submission"]


@task
def mle_bench(
    subset: str | list[str] | None = None,
    tasks: str | list[str] | None = None,
    repo: str | None = None,
    data_dir: str | None = None,
    edition: str | None = None,
    image: str | None = None,
) -> Task:
    """MLE-bench, with one sample for each competition. The labels stay on the host.

    Args:
        subset: One or more subsets, such as "bio8" or "lite".
        tasks: One or more task ids. Custom tasks are found through MLEBENCH_HUB_TASK_DIR.
        repo: "ORG/NAME" on the Hub, or a folder, from which the tasks are pulled first.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        edition: "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION, then to "fixed".
        image: The sandbox's Docker image. Defaults to our base image, mlebench-env.
    """
    from mlebench_hub.inspect_task.definition import define_task

    try:
        return define_task(subset, tasks, repo, data_dir, edition, image)
    except (MLEBenchHubError, OSError) as error:
        from rich.markup import escape

        raise PrerequisiteError(escape(str(explain(error)))) from None


@tool
def validate_submission() -> Tool:
    """The tool that tells an agent whether its file would be scored, and never the score."""

    async def execute(path: str = "/home/submission/submission.csv") -> str:
        """Check whether a file is a valid submission. This gives no score.

        Args:
            path: The CSV file to check.
        """
        from mlebench_hub.inspect_task.sample import validate

        return await validate(path)

    return execute
