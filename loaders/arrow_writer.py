"""Writing a task's splits as the Arrow files that `datasets` maps into memory."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.common.files import atomic_writer
from mlebench_hub.loaders import byte_ranges
from mlebench_hub.loaders.cache import Cache
from mlebench_hub.loaders.columns import TEXT, column, map_items, with_column
from mlebench_hub.loaders.examples import Examples
from mlebench_hub.loaders.folder import Folder, split_archive
from mlebench_hub.loaders.loader import Loader

log = logging.getLogger(__name__)


class ArrowWriter:
    """Writes each split with its classes as numbers and its media where they can be opened."""

    def __init__(self, loader: Loader, folder: Folder, cache: Cache) -> None:
        log.info("Reading %s into the cache; later loads will be quick.", folder.root)
        self._loader = loader
        self._folder = folder
        self._cache = cache
        self._examples = Examples(loader, folder)
        self._locations: dict[str, str] = {}

    def write(self, into: Path) -> set[Path]:
        """Write `<into>/<split>.arrow`, and return the paths that those files depend on."""
        schema = self._features().arrow_schema
        converters = self._converters()
        for split in self._loader.readers:
            with (
                atomic_writer(into / f"{split}.arrow") as stream,
                pa.ipc.new_stream(stream, schema) as writer,
                self._examples.explain_errors(),
            ):
                for batch in self._examples.batches(split):
                    for name, convert in converters.items():
                        batch = with_column(batch, name, map_items(column(batch, name), convert))
                    writer.write_table(batch.cast(schema))
        return self._folder.inputs

    def _features(self) -> datasets.Features:
        schema = self._examples.schema
        features = datasets.Features.from_arrow_schema(schema)
        special: dict[str, Any] = {
            name: datasets.ClassLabel(names=list(vocabulary.names))
            for name, vocabulary in self._examples.vocabularies.items()
        }
        special |= {
            name: datasets.Image() for name, file in self._loader.media.items() if file.is_image
        }
        for name, feature in special.items():
            is_list = pa.types.is_list(schema.field(name).type)
            features[name] = datasets.List(feature) if is_list else feature
        return features

    def _converters(self) -> dict[str, Callable[[pa.Array], pa.Array]]:
        converters = {name: each.encoder() for name, each in self._examples.vocabularies.items()}
        for name, file in self._loader.media.items():
            converters[name] = self._images if file.is_image else self._absolute
        return converters

    def _images(self, paths: pa.Array) -> pa.Array:
        fields = [pa.nulls(len(paths), pa.binary()), self._absolute(paths)]
        return pa.StructArray.from_arrays(fields, ["bytes", "path"], mask=paths.is_null())

    def _absolute(self, paths: pa.Array) -> pa.Array:
        # A column's files are all loose or all in archives.
        first = pc.first(paths).as_py()
        if first is None or not split_archive(first)[1]:
            return pc.binary_join_element_wise(str(self._folder.root), paths, "/")
        return pa.array([path and self._in_archive(path) for path in paths.to_pylist()], TEXT)

    def _in_archive(self, path: str) -> str:
        name, member = split_archive(path)
        if name not in self._locations:
            with self._folder.reading(name) as archive:
                if archive.suffix == ".bson":
                    self._locations[name] = byte_ranges.url_of(archive)
                else:
                    unpacked = self._cache.unpacked(archive)
                    self._folder.inputs.add(unpacked)
                    self._locations[name] = str(unpacked)
        return f"{self._locations[name]}/{member}"
