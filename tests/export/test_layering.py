"""The format is at the bottom, the writer and the runtime above it, and the checks on top."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from support import ROOT

FILES = {
    ".".join(path.relative_to(ROOT / part).with_suffix("").parts): path
    for part in ("runtime", "export")
    for path in (ROOT / part).rglob("*.py")
}
FORMAT = (
    "whisperlite.bundle", "whisperlite.errors", "whisperlite.text.languages",
    "whisperlite.audio.features", "whisperlite.audio.samples", "whisperlite.native_logs",
)  # fmt: skip
# What both packages share: how an option is stated, the names of the sizes, and Silero's weights.
SHARED = (
    "whisperlite.options.option", "whisperlite.options.check_fields",
    "whisperlite.hub", "whisperlite.speech.silero.read_weights",

)  # fmt: skip


def imports(module):
    """The dotted names that a module imports, inside its functions too."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def runtime_imports(start):
    """What these exporter modules, and those that they import, take from the runtime."""
    seen, pending, found = set(), list(start), set()
    while pending:
        if (module := pending.pop()) in seen:
            continue
        seen.add(module)
        for name in imports(module):
            if name.startswith("whisperlite_export."):
                pending += [m for m in (name, name.rpartition(".")[0]) if m in FILES]
            elif name.split(".")[0] == "whisperlite":
                found.add(name)
    return found


def test_the_writer_knows_only_the_format():
    used = runtime_imports(
        ["whisperlite_export.writer", "whisperlite_export.measure.pooling_choice"]
    )
    assert "whisperlite.bundle.Manifest" in used
    assert {name for name in used if not name.startswith(FORMAT + SHARED)} == set()


def test_no_export_depends_on_how_the_runtime_transcribes():
    used = runtime_imports(["whisperlite_export.building"])
    tuned = (
        "whisper",
        "pipeline",
        "decoding",
        "live",
        "commands",
        "model",
        "Model",
        "load",
        "catalog",
    )
    assert {name for name in used if name.split(".")[1] in tuned} == set()


def test_the_format_imports_nothing_above_it():
    modules = [module for module in FILES if module.startswith("whisperlite.bundle.")]
    ours = [
        name for module in modules for name in imports(module) if name.startswith("whisperlite")
    ]
    assert [name for name in ours if not name.startswith(FORMAT)] == []


def test_the_catalog_and_the_exporter_import_in_no_circle():
    def modules(name):
        parent = name.rpartition(".")[0]
        return [m for m in (name, parent, f"{parent}.__init__") if m in FILES][:1]

    ours = [m for m in FILES if m.startswith(("whisperlite.catalog.", "whisperlite_export."))]
    graph = {module: {m for name in imports(module) for m in modules(name)} for module in ours}
    order = list(TopologicalSorter(graph).static_order())  # raises CycleError
    layers = (
        "whisperlite_export.building",
        "whisperlite.catalog.making",
        "whisperlite_export.exporter",
    )
    assert sorted(layers, key=order.index) == list(layers)
