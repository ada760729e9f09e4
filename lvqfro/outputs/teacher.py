"""A version's teacher, stored as its trees and its categories: no pickle, and no row."""

import base64
import gzip
import json
from typing import cast

import numpy as np
import pyarrow as pa

from lvqfro.errors import InputError
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.errors import reading
from lvqfro.outputs.features import for_fresh_rows
from lvqfro.records.manifest import TEACHER_FILE
from lvqfro.storage import Location
from lvqfro.synthesis.guided.teacher_classifier import TeacherClassifier
from lvqfro.table.models.frames import FrameShape
from lvqfro.table.models.trees import Blend, load_blend

COMPRESSION_LEVEL = 3  # higher ones take several times as long, and save a tenth


def write_teacher(folder: Location, teacher: TeacherClassifier) -> None:
    blends = cast("dict[int, Blend]", teacher.models_)  # those of the default teacher
    models = [
        {
            "class": label,
            "intercept": blend.intercept,
            "weights": blend.weights,
            "boosters": [booster.model_to_string() for booster in blend.boosters],
        }
        for label, blend in blends.items()
    ]
    fields = {
        "columns": _as_text(teacher.shape_.schema.empty_table()),
        "categories": teacher.shape_.categories,
        "labels": _as_text(pa.table({"label": teacher.labels_})),
        "priors": teacher.priors_.tolist(),
        "models": models,
    }
    content = gzip.compress(json.dumps(fields).encode(), COMPRESSION_LEVEL, mtime=0)
    (folder / TEACHER_FILE).write_bytes(content)


def read_teacher(version: Version) -> TeacherClassifier:
    if TEACHER_FILE not in version.manifest.files:
        raise InputError(
            f"Version {version.number} has no teacher. Only the guided method's default one is "
            "stored, and not by releases 0.1 and 0.2. lvqfro.TeacherClassifier fits one."
        )
    file = version.folder / TEACHER_FILE
    with reading(file):
        fields = json.loads(gzip.decompress(file.read_bytes()))
    models = {
        model["class"]: load_blend(model["boosters"], model["weights"], model["intercept"])
        for model in fields["models"]
    }
    shape = FrameShape(_from_text(fields["columns"]).schema, fields["categories"])
    shape = for_fresh_rows(shape, version)
    labels = _from_text(fields["labels"])["label"].combine_chunks()
    teacher = TeacherClassifier(version.manifest.seed)
    return teacher.assemble(shape, labels, np.array(fields["priors"]), models)


def _as_text(table: pa.Table) -> str:
    """Arrow's own format keeps the exact types."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def _from_text(text: str) -> pa.Table:
    return pa.ipc.open_stream(base64.b64decode(text)).read_all()
