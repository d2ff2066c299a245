"""The record of a plan, and whether a folder's outputs were made from just that."""

from simulator import __version__
from simulator.plan.calls import SUPPLIED
from simulator.plan.plan import Plan
from simulator.store.folder import Folder
from simulator.store.index import Index
from simulator.store.record import Record, StudyDescription
from simulator.values import digest


def describe_study(plan: Plan) -> StudyDescription:
    """What the report says of a plan's study, and the names that its config may refer to."""
    study, drawings = plan.study, plan.study.drawings()
    offered = {*study.offered(), *plan.functions.methods}
    methods = [name for name in study.public() if name in offered and name not in drawings]
    takers = [*(study.function(name, 1) for name in methods), *plan.functions.makers]
    return StudyDescription(
        name=study.name,
        about=study.about,
        functions={name: study.function(name).summary for name in plan.functions.fingerprints},
        parameters=list(dict.fromkeys(name for f in takers for name in f.parameters if name not in SUPPLIED)),
        methods=methods,
        drawings=drawings,
    )


def record_of(plan: Plan) -> Record:
    """What run.json says of a plan before there are results."""
    study, document, functions = plan.study, plan.document, plan.functions
    return Record(
        name=document.name,
        origin="file" if study.is_file else "functions",
        config=document.data,
        config_folder=str(document.folder),
        config_file=str(document.file) if document.file else None,
        changes=document.changes,
        study=describe_study(plan),
        fingerprints={name: fingerprint.digest for name, fingerprint in functions.fingerprints.items()},
        definitions={f.name: functions.fingerprints[f.name].definitions for f in functions.simulating},
        depends=functions.depends,
        code_hash=functions.code_hash,
        shelves={cell.method: cell.shelf for cell in plan.cells},
        data_files=plan.design.levels.files,
        versions=functions.versions | {"simulator": __version__},
    )


def parts_hash(index: Index) -> str:
    """Identifies the stored parts that a run has opened."""
    return digest(sorted(part.path.name for part in index.parts))


def stamp(plan: Plan, record: Record, folder: Folder, index: Index) -> str:
    """Identifies all that the outputs are made from, but for the title, the description and `dependencies`."""
    config = {key: value for key, value in record.config.items() if key not in ("title", "description")}
    facts = repr([config, record.name, record.config_folder, record.study, record.code_hash, record.versions])
    cells = [(cell.shelf, cell.key, cell.labels) for cell in plan.cells]
    return digest(facts, cells, parts_hash(index), str(folder.shown))


def is_current(plan: Plan, folder: Folder, index: Index, needs_report: bool) -> bool:
    """Whether a folder has the outputs that this plan would give it."""
    stored = folder.record()
    return (
        stored is not None
        and stored.stamp == stamp(plan, record_of(plan), folder, index)
        and ("report.html" in stored.outputs or not needs_report)
        and not plan.study.recorder.surroundings.changed([stored.dependencies])
        and folder.is_intact(stored, [part.path for part in index.parts])
    )
