"""report.html."""

import html

from lvqfro.versions import Version


def render_report(version: Version) -> str:
    return f"<!doctype html><title>{html.escape(version.manifest.target)}</title>"
