"""Python imports this as it starts. It has unittest write a TAP report, and gives each pytest a report of its own.

With no guard, it also leads an editable install of the user's checkout to the stage.
"""

import os
import sys

# In the order in which they decide a test's outcome.
LISTS = {"failures": "not ok", "errors": "not ok", "unexpectedSuccesses": "not ok", "skipped": "", "expectedFailures": ""}


def watch(result_class: type) -> None:
    stop_test = result_class.stopTest

    def report(result: object, test: object) -> None:
        stop_test(result, test)
        seen = result.__dict__.setdefault("_flightdeck_seen", dict.fromkeys(LISTS, 0))
        found = []
        for name, status in LISTS.items():
            entries = getattr(result, name)
            for entry in entries[seen[name] :]:
                case, message = entry if isinstance(entry, tuple) else (entry, "")
                if case is test or (status and getattr(case, "test_case", None) is test):
                    found.append((status, message))
            seen[name] = len(entries)
        status, message = found[0] if found else ("ok", "")
        name = " ".join(test.id().replace("#", "\\#").split())
        last_line = message.strip().rsplit("\n", 1)[-1]
        with open(REPORT, "a", encoding="utf-8", errors="replace") as file:
            file.write("%s - %s\n# %s\n" % (status, name, last_line) if status else "ok - %s # SKIP\n" % name)

    result_class.stopTest = report


class Finder:
    """Importing unittest here would slow every Python program, so this waits until one does."""

    def find_spec(self, name: str, *_: object) -> object:
        if name != "unittest.runner":
            return None
        import importlib.util

        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_watch(module: object) -> None:
            execute(module)
            watch(module.TextTestResult)

        spec.loader.exec_module = execute_and_watch
        return spec


def on_stage(path: str) -> str:
    checkout, stage = os.environ["FLIGHTDECK_CHECKOUT"], os.environ["FLIGHTDECK_WORKTREE"]
    checkout_holds, stage_holds, python_holds = ((path + "/").startswith(top + "/") for top in (checkout, stage, sys.prefix))
    return stage + path[len(checkout) :] if checkout_holds and not stage_holds and not python_holds else path


if "FLIGHTDECK_CHECKOUT" in os.environ and "FLIGHTDECK_WORKTREE" in os.environ:
    sys.path[:] = map(on_stage, sys.path)
    for finder in [module for name, module in sys.modules.items() if name.startswith("__editable__")]:
        packages = getattr(finder, "MAPPING", {})
        packages.update({name: on_stage(path) for name, path in packages.items()})

if "FLIGHTDECK_REPORTS" in os.environ:
    # A test that starts a runner of its own is no part of this report.
    if "PYTEST_CURRENT_TEST" in os.environ:
        os.environ["FLIGHTDECK_REPORTS"] += "/nested"
    elif sys.version_info >= (3,):
        REPORT = os.path.join(os.environ["FLIGHTDECK_REPORTS"], "unittest-%09d.tap" % os.getpid())
        sys.meta_path.insert(0, Finder())
    os.environ["FLIGHTDECK_PYTHON"] = "%09d" % os.getpid()

# The module of this name that Python would have found runs too.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
own = sys.modules.pop(__name__)
try:
    import sitecustomize  # noqa: F401
except ImportError:
    sys.modules[__name__] = own
