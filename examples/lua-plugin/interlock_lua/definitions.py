"""One function becomes a method of `Plane`, a command, an MCP tool and a JSON Schema."""

from typing import Annotated

from interlock import Param, Plane, operation
from interlock.errors import NotFound


@operation(read_only=True, wrap="names")
def definitions(
    plane: Plane, path: Annotated[str, Param("A file, from the repository's root.")]
) -> list[str]:
    """List the names that can be claimed in a committed file."""
    extractor = plane.extractor(path)
    source = plane.repository.read("HEAD", path) if plane.repository else None
    if extractor is None or source is None:
        raise NotFound(f"{path} is not a committed file in a known language", hint="Check the path.")
    return [definition.qualified for definition in extractor.outline(source).definitions]
