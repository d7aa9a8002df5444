"""The one way that pages are filled in, with every value escaped."""

from typing import Any


def fill(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # --help does without

    environment = Environment(loader=PackageLoader("neurosil.report", "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template(template).render(**values)
