from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes.images._species import prepare_herbarium


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    prepare_herbarium(raw, out, root="", encoding="utf-8", fixed=fixed)
