"""Runs a task's tests on an answer, in the sandbox."""

import ast
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from ...engine.arena import Need
from ...engine.seeds import derive
from ...engine.workspace_options import WorkspaceOptions
from .rows import BadRow

T = TypeVar("T")

_FENCED = re.compile(
    r"^```[ \t]*(?:py|python3?)?[ \t]*\n(.*?)^```", re.DOTALL | re.MULTILINE | re.I
)
# Only the mark shows a pass, since an answer can end the process with any status.
_RUNNER = """
import inspect, linecache, os, sys, traceback, types, unittest

os.remove(__file__)
unittest.main = lambda *_, **__: None
module = sys.modules["solution"] = types.ModuleType("solution")


def run(name, source, names):
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), names)


try:
    run("solution.py", ANSWER, vars(module))
    names = vars(module) | {"__name__": "__main__"}
    run("tests.py", TESTS, names)
    for name, test in list(names.items()):
        if test is vars(module).get(name):
            continue
        if inspect.isclass(test) and issubclass(test, unittest.TestCase):
            unittest.defaultTestLoader.loadTestsFromTestCase(test).debug()
        elif inspect.isfunction(test) and name.startswith("test"):
            if not inspect.signature(test).parameters:
                test()
except BaseException as error:
    lines = traceback.extract_tb(error.__traceback__)
    own = [line for line in lines if line.filename in ("solution.py", "tests.py")]
    print(*traceback.format_list(own), *traceback.format_exception_only(type(error), error), sep="")
    os._exit(1)
os.write(1, MARK.encode())
os._exit(0)
"""


def tested(
    answer: str, tests: str, limits: WorkspaceOptions, then: Callable[[bool, str], T]
) -> Need[T]:
    """`then` takes whether all passed, and if not, what went wrong."""
    code, mark = "\n".join(_FENCED.findall(answer)) or answer, f"{derive(answer, tests):x}"
    program = f"ANSWER, TESTS, MARK = {(code, tests, mark)!a}\n{_RUNNER}"

    def ran(found: Any) -> T:
        if found["stopped"]:
            return then(False, f"Stopped at the {found['stopped']} limit.")
        passed = found["status"] == 0 and mark in found["output"]
        return then(passed, "" if passed else found["output"].strip())

    def written(found: Any) -> T | Need[T]:
        if found["error"]:
            return then(False, found["error"])
        return Need("workspace", (limits, "run", "python3 run.py"), ran)

    return Need("workspace", (limits, "write", "run.py", program), written)


def check_tests(tests: str, has_packages: bool) -> None:
    """Refuse tests that every answer would pass, or none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(tests).body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise BadRow(f"the tests are not valid Python: {error}. Correct them.") from None
    if not any(map(_runs, body)):
        raise BadRow(
            "nothing in the tests would run. Add an assert, a call, a function named test..., "
            "or a unittest.TestCase."
        )
    modules = [a.name for node in body if isinstance(node, ast.Import) for a in node.names]
    modules += (node.module or "" for node in body if isinstance(node, ast.ImportFrom))
    for name in (module.partition(".")[0] for module in modules):
        if not (has_packages or name == "solution" or name in sys.stdlib_module_names):
            raise BadRow(f"the tests import {name}. Give the workspace `python` and `packages`.")


def _runs(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef():
            return node.name.startswith("test") and not node.args.args
        case ast.ClassDef():
            return any("TestCase" in ast.unparse(base) for base in node.bases)
        case ast.Expr():
            return isinstance(node.value, ast.Call)
        case _:
            return isinstance(node, ast.Assert | ast.For | ast.While | ast.If | ast.With | ast.Try)
