from mlebench_hub.prepare import Output, Source
from mlebench_hub.prepare.recipes.images._species import prepare_herbarium


def prepare(raw: Source, out: Output, *, fixed: bool) -> None:
    prepare_herbarium(raw, out, root="nybg2020/", encoding="latin-1", fixed=fixed)
