"""The styles and scripts that the report, the viewer and the participants' page share."""

from pathlib import Path

_STATIC = Path(__file__).parent / "static"
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}


def static_files(own: Path) -> dict[str, Path]:
    """The shared files and those of a page's own folder, by name."""
    return {path.name: path for folder in (_STATIC, own) for path in folder.iterdir()}


def base_css() -> str:
    """The shared stylesheet, for a page that must stand alone."""
    return (_STATIC / "base.css").read_text(encoding="utf-8")
