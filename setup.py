"""The version: the latest tag and the commit. All else about the package is in pyproject.toml."""

from setuptools import setup

UNTAGGED = "0.1.0"


def release(found):
    return UNTAGGED if str(found.tag) == "0.0" else str(found.tag)


def commit(found):
    """Even at a tag, where setuptools-scm would leave it out. engine/version.py reads it back."""
    if not found.node:
        return ""
    return f"+g{found.node.removeprefix('g')[:10]}{'.dirty' * found.dirty}"


setup(
    use_scm_version={
        "version_scheme": release,
        "local_scheme": commit,
        "fallback_version": UNTAGGED,
    }
)
