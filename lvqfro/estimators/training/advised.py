"""Another library's model on a version's advised rows, and what it says of unseen rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lvqfro.estimators.trained import OwnModel
from lvqfro.estimators.training.real_rows import RealRows, Unseen
from lvqfro.evaluation.folds import Fold, tested_rows
from lvqfro.outputs.catalog import Version
from lvqfro.outputs.training import Examples, advised_class_weights, label_codes, read_examples
from lvqfro.settings import Settings
from lvqfro.table.arrays import Floats, Ints
from lvqfro.table.blocks import BlockTable
from lvqfro.table.favours import Favours, thin_sample
from lvqfro.table.mappers import thread_map
from lvqfro.table.models.adapter import Adapted, AdaptedRegressor, does_its_own_encoding
from lvqfro.table.models.frames import FrameShape
from lvqfro.table.models.trees import one_openmp_thread
from lvqfro.table.target import Target
from lvqfro.table.values import as_numbers, take_rows

LEAST_VALIDATION_ROWS = 20  # of each class; with fewer, folds calibrate better


@dataclass(frozen=True)
class AdvisedTraining:
    estimator: Any  # not fitted; each fit takes a copy
    version: Version
    shape: FrameShape
    real: RealRows
    settings: Settings

    def fit(self) -> tuple[OwnModel, Unseen]:
        """The unseen rows are the validation part, or else the test rows of folds."""
        advised = read_examples(self.version)
        if validation := self._validation():
            model = self._fit(advised)
            predictions = model(self.shape.matrix(validation.rows))
            return model, Unseen(validation, predictions, np.ones(len(predictions)))

        folds = self.real.folds()

        def fit_in(fold: Fold | None) -> OwnModel:
            """Without a fold, this fits the model that is handed over."""
            return self._fit(self._advised_of(fold.train) if fold else advised)

        model, *fold_models = thread_map(self.settings.n_jobs)(fit_in, [None, *folds])
        per_fold = [
            fold_model(self.real.matrix[fold.test])
            for fold_model, fold in zip(fold_models, folds, strict=True)
        ]
        return model, self.real.unseen(tested_rows(folds), np.concatenate(per_fold))

    def _validation(self) -> Examples | None:
        if not self.version.files("validation"):
            return None
        validation = read_examples(self.version, "validation")
        rows = np.bincount(validation.classes, minlength=len(self.version.manifest.classes))
        return validation if rows.min() >= LEAST_VALIDATION_ROWS else None

    def _fit(self, examples: Examples) -> OwnModel:
        manifest = self.version.manifest
        encode = not does_its_own_encoding(self.estimator)
        if manifest.rare:
            model = OwnModel(AdaptedRegressor(self.estimator, encode, manifest.seed), self.shape)
            y: Floats | Ints = as_numbers(examples.rows[manifest.target])
        else:
            codes = label_codes(manifest)
            model = OwnModel(Adapted(self.estimator, encode, manifest.seed), self.shape, codes)
            y = codes[examples.classes]
        with one_openmp_thread():
            model.adapted.fit(model.frame(self.shape.matrix(examples.rows)), y, examples.weights)
        return model

    def _advised_of(self, rows: Ints) -> Examples:
        """What the version would advise if these were all of its real rows."""
        manifest = self.version.manifest
        real = self.real
        weights = real.survey.weights[rows] * real.user_weights[rows]
        examples = Examples(take_rows(real.survey.sample, rows), real.labels[rows], weights)
        if manifest.advice and manifest.advice.train_on == "real":
            factors = advised_class_weights(manifest)[examples.classes]
            return examples._replace(weights=weights * factors)
        return self._with_new_rows(examples, rows)

    def _with_new_rows(self, examples: Examples, rows: Ints) -> Examples:
        """Rebalance a fold's training rows as the version's were. `rows` are places in `real`.

        The version's own new rows will not do, since their teacher has seen the test rows.
        """
        # These load Numba, which a model of real rows need not wait for.
        from lvqfro.estimators.preparing import prepare
        from lvqfro.synthesis.in_memory import GeneratedRows
        from lvqfro.synthesis.methods import find_method
        from lvqfro.synthesis.planning import method_options

        manifest = self.version.manifest
        held = np.array(manifest.held_rows)
        kept_shares = np.array([count.real_rows for count in manifest.classes]) / held
        new_per_real_row = np.array([count.new_rows for count in manifest.classes]) / held

        # In a sample, a kept row of the largest class may stand for several, and so must a new row.
        counts = self.real.survey.weights[rows]
        stands_for = counts * kept_shares[examples.classes]
        new_row_weight = max(stands_for.max(), 1)

        user_weights = self.real.user_weights[rows]

        def kept_rows(favours: Favours | None) -> Examples:
            classes = examples.classes
            places, weights = thin_sample(examples.rows, classes, counts, kept_shares, favours)
            weights = weights * user_weights[places]
            return Examples(take_rows(examples.rows, places), classes[places], weights)

        new_rows = np.bincount(examples.classes, counts, len(held)) * new_per_real_row
        missing = dict(zip(self.real.survey.target.names, new_rows / new_row_weight, strict=True))

        def quotas(target: Target, real_rows: Ints) -> Ints:
            to_add = [round(missing[name]) for name in target.names]
            return np.asarray(np.add(real_rows, to_add))

        settings = self._sampling_settings(examples.rows.column_names)
        table = BlockTable.from_arrow(examples.rows)
        plan = prepare(
            table, manifest.target, settings, quotas, expect_classes=not manifest.rare
        ).plan
        if not plan.missing.any():
            return kept_rows(None)
        plan = replace(plan, stores_all_rows=manifest.stores_all_rows)
        options = replace(method_options(settings), n_jobs=1)
        fit = find_method(manifest.method)
        generated = GeneratedRows(fit(plan, options))
        kept = kept_rows(generated.model.favours)
        made = generated.table()
        inherited = user_weights[generated.copied_from(plan.weight)]
        return Examples(
            pa.concat_tables([kept.rows.select(made.column_names), made]),
            np.concatenate([kept.classes, self.real.survey.target.of_rows(made)]),
            np.concatenate([kept.weights, new_row_weight * inherited]),
        )

    def _sampling_settings(self, names: list[str]) -> Settings:
        """The run's decisions, so that the fold's rows are made as the version's were."""
        manifest = self.version.manifest
        split = manifest.split
        group = split.group_column if split else None
        time = split.time_column if split else None
        profile = manifest.source.profile
        roles = [f"{column.name}={column.role}" for column in profile if column.name in names]
        decisions = {
            "method": manifest.method,
            "spread": manifest.spread,
            "redraw": manifest.redraw,
            "majority_share": 1.0,
            "roles": roles,
            "rare": str(manifest.rare or ""),
            "max_classes": len(manifest.classes),
            "group_column": group if group in names else "",
            "time_column": time if time in names else "",
            "weight_column": manifest.weight_column or "",
            "find_group": False,
            "find_time": False,
        }
        return self.settings.model_copy(update=decisions)
