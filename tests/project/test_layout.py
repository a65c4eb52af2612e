"""The source's imports point one way, and no module uses another's underscore members."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import hf_prompt_caption

PACKAGE = Path(hf_prompt_caption.__file__).parent
MODULES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")
}
# Each may import only from the lines below its own.
LAYERS = """
    __main__
    cli
    web sites
    __init__
    results training evaluation registration remote
    serving
    pipeline plain_pipeline data
    model
    writers
    captioning
    modeling
    generation
    runtime processing
    hub text
    checks files notices tables versions
"""
LEVEL = {name: level for level, line in enumerate(LAYERS.splitlines()) for name in line.split()}
# Each stands in one place, with its reason. Those of named tuples are public.
LIBRARY_NAMES = {"_replace", "_asdict", "_resolve_deprecated_task", "_linear_pointwise", "_attn_implementation"}
LIBRARY_NAMES |= {"_version"}
OUR_OBJECTS = {"model", "backbone", "retriever", "captioner", "writer", "style_bank"}
# There, `model` is one of transformers', whose annotations mypy does not follow.
WRAP_LIBRARY_MODELS = ("runtime/", "modeling/backbones/", "plain_pipeline")


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def imports(module):
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            for alias in node.names:
                options = [(*base, alias.name), base, (*base, "__init__")]
                yield next(option for option in options if option in MODULES), alias.name


def test_imports_go_down_the_layers():
    pairs = {(module[0], target[0]) for module in MODULES for target, _ in imports(module)}
    assert len(pairs) > 30
    assert [(user, used) for user, used in pairs if user != used and LEVEL[user] >= LEVEL[used]] == []


def test_a_subfolder_never_imports_the_folder_above_it():
    deep = [module for module in MODULES if len(module) > 2]
    assert {module[1] for module in deep} == {"backbones", "formats", "processors"}
    assert [(one, target) for one in deep for target, _ in imports(one) if target[:-1] == one[:1]] == []


def test_no_modules_import_each_other():
    graph = defaultdict(set, {module: {target for target, _ in imports(module)} for module in MODULES})
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_text_needs_no_torch():
    for module, tree in MODULES.items():
        names = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
        names |= {node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
        assert module[0] != "text" or not [name for name in names if name.startswith(("torch", "transformers"))]


def test_only_a_librarys_model_is_annotated_as_any():
    """`Any` for a class of our own would hide an import from these tests, and its uses from mypy."""
    found = set()
    for module, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.arg | ast.AnnAssign) and node.annotation is not None:
                name = node.arg if isinstance(node, ast.arg) else ast.unparse(node.target).removeprefix("self.")
                if name in OUR_OBJECTS and "Any" in ast.unparse(node.annotation).split(" | "):
                    found.add("/".join(module))
    assert [module for module in found if not module.startswith(WRAP_LIBRARY_MODELS)] == []


def test_no_module_uses_anothers_underscore_members():
    found = []
    for module, tree in MODULES.items():
        found += [(module, name) for _, name in imports(module) if is_private(name)]
        used = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and is_private(node.attr)]
        own = {node.attr for node in used if ast.unparse(node.value) in ("self", "cls", "super()")}
        found += [(module, node.attr) for node in used if node.attr not in own | LIBRARY_NAMES]
    assert found == []
