"""Run by every Python that the base starts, which finds it on `PYTHONPATH`.

After `pip install -e`, an environment outside the repository leads to the user's files. The base
has to import its own.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path
from typing import Any


class BaseFinder:
    """Imports the base's file, where the other finders lead to the user's."""

    def __init__(self, base: Path, users: Path) -> None:
        self.base, self.users = base, users

    def find_spec(self, name: str, *place: Any, **options: Any) -> Any:
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        finders = (it for it in others if hasattr(it, "find_spec"))
        specs = (it.find_spec(name, *place, **options) for it in finders)
        spec = next(filter(None, specs), None)
        if spec and spec.has_location and "site-packages" not in str(spec.origin):
            file = Path(str(spec.origin)).resolve()
            if self.users in file.parents and self.base not in file.parents:
                own = self.base / file.relative_to(self.users)
                if own.exists():
                    return importlib.util.spec_from_file_location(name, own)
        return spec


def run_the_next_sitecustomize() -> None:
    """Python imports only the first, and the environment may have its own."""
    del sys.path[sys.path.index(str(Path(__file__).parent))]
    ours = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, ours)


base, users = os.environ.get("FORGE_BASE_CHECKOUT"), os.environ.get("FORGE_CHECKOUT")
if base and users:
    sys.meta_path.insert(0, BaseFinder(Path(base), Path(users)))
run_the_next_sitecustomize()
