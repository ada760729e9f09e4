"""Python that follows a version's advice. It runs as it is printed."""

from lvqfro.records.manifest import TEACHER_FILE, Manifest
from lvqfro.report.summary import rows_set_aside
from lvqfro.versions.training import label_codes
from lvqfro.wording import short

MOST_LABELS_SHOWN = 6


def code_lines(manifest: Manifest, output: str) -> list[str]:
    return (_for_numbers if manifest.rare else _for_classes)(manifest, output)


def _for_numbers(manifest: Manifest, output: str) -> list[str]:
    lines = [
        *_training(manifest, output, []),
        "predicted = model.predict(lvqfro.to_features(rows, out, version))",
    ]
    if rows_set_aside(manifest)[1]:
        lines += [
            "",
            "# Those lean towards the rare values. For expected values, which add up to totals:",
            'X_validation, y_validation = lvqfro.load(out, version, part="validation")',
            "expected = lvqfro.correct_predictions(",
            "    predicted, reference=model.predict(X_validation), values=y_validation",
            ")",
        ]
    return lines


def _training(manifest: Manifest, output: str, comments: list[str]) -> list[str]:
    """Up to a fitted `model`, and some `rows` to predict."""
    imported, model = _model(manifest)
    lines = [imported, "", "import lvqfro", "", f"out, version = {output!r}, {manifest.version}"]
    lines += comments
    if manifest.weight_column or (manifest.advice and manifest.advice.class_weights):
        lines.append("X, y, weights = lvqfro.load(out, version, weights=True)")
        lines.append(f"model = {model}.fit(X, y, sample_weight=weights)")
    else:
        lines += ["X, y = lvqfro.load(out, version)", f"model = {model}.fit(X, y)"]
    stand_ins = 'part="holdout")' if rows_set_aside(manifest)[0] else 'rows="real").head(1000)'
    return [*lines, "", f"rows = lvqfro.read(out, version, {stand_ins}  # put your fresh rows here"]


def _for_classes(manifest: Manifest, output: str) -> list[str]:
    advice = manifest.advice
    codes, validation = label_codes(manifest).tolist(), rows_set_aside(manifest)[1]
    labelled = sorted(zip(codes, manifest.classes, strict=True), key=lambda pair: pair[0])
    meanings = ", ".join(f"{code} is {short(c.label)}" for code, c in labelled[:MOST_LABELS_SHOWN])
    largest = max(labelled, key=lambda pair: pair[1].before)[0]
    comment = f"# In y, {meanings}{', and so on' if labelled[MOST_LABELS_SHOWN:] else ''}."
    lines = _training(manifest, output, [comment])
    lines.append("scores = model.predict_proba(lvqfro.to_features(rows, out, version))")
    if advice and advice.threshold is not None:
        risk = f"scores[:, {1 - largest}]" if len(codes) == 2 else f"1 - scores[:, {largest}]"
        lines.append(f"flagged = {risk} >= {advice.threshold!r}")
    if validation:
        lines += [
            "",
            "# The scores are for ranking and for the threshold. For true probabilities:",
            'X_validation, y_validation = lvqfro.load(out, version, part="validation")',
            "probabilities = lvqfro.correct_probabilities(",
            "    scores, out, version, reference=model.predict_proba(X_validation), "
            "labels=y_validation",
            ")",
        ]
    if TEACHER_FILE in manifest.files:
        lines += [
            "",
            "# The teacher needs no training or correction. Its columns are teacher.classes_.",
            'teacher = lvqfro.read(out, version, part="teacher")',
            "by_teacher = teacher.predict_proba(rows)",
        ]
    return lines


def parent_lines(manifest: Manifest, output: str) -> list[str]:
    """Prints new rows beside their parents. Empty if the version left out some real rows."""
    if any(count.kept is not None for count in manifest.classes):
        return []
    return [
        "import lvqfro",
        "",
        f"out, version = {output!r}, {manifest.version}",
        "rows = lvqfro.read(out, version)",
        'parents = lvqfro.read(out, version, part="lineage").parent_row.dropna()',
        "for new, parent in parents.sample(min(5, len(parents))).items():",
        '    print(rows.iloc[[int(parent), new]].set_axis(["parent", "new"]).to_string())',
    ]


def _model(manifest: Manifest) -> tuple[str, str]:
    """An import, and the evidence's model: the one that the threshold is for."""
    name, parameters = manifest.settings["model"], manifest.settings.get("model_parameters", [])
    plain, finder = (
        ("LGBMRegressor", "named_regressor") if manifest.rare else ("LGBMClassifier", "named_model")
    )
    if name in ("LGBMClassifier", plain) and not parameters:
        return f"from lightgbm import {plain}", f"{plain}(verbose=-1)"
    return f"from lvqfro.models import {finder}", f"{finder}({name!r}, {parameters!r})"
