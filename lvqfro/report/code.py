"""Python that uses a version. It runs as it is printed."""

from lvqfro.records.manifest import Manifest


def code_lines(manifest: Manifest, output: str) -> list[str]:
    """Code that trains on a version, and predicts `rows`: fresh rows as the source has them."""
    lines = ["import lvqfro", f"model = lvqfro.train({output!r}, version={manifest.version})"]
    if manifest.rare:
        return [*lines, "predicted = model.predict(rows)  # for totals, use predict_expected"]
    return [*lines, "labels = model.predict(rows)  # rows: a DataFrame with the source's columns"]


def parent_lines(manifest: Manifest, output: str) -> list[str]:
    """Code that prints new rows beside their parents. Empty if the version lacks some real rows."""
    if manifest.held_rows != [count.before for count in manifest.classes]:
        return []
    return [
        "import pandas as pd",
        "import lvqfro",
        "",
        f"out, version = {output!r}, {manifest.version}",
        "rows = lvqfro.read(out, version)",
        'real = lvqfro.read(out, version, rows="real")',
        'parents = lvqfro.read(out, version, part="lineage").parent_row.dropna()',
        "for new, parent in parents.sample(min(5, len(parents))).items():",
        "    pair = pd.concat([real.iloc[[int(parent)]], rows.iloc[[new]]])",
        '    print(pair.set_axis(["parent", "new"]).to_string())',
    ]
