"""From the files and folders that a user names to a job for each picture."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fastsr.media import records
from fastsr.media.formats import Format, format_named, is_picture
from fastsr.media.jobs import FAILURES, Job, Planner
from fastsr.runtime.staging import PARTIAL_SUFFIX


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    failures: list[tuple[Path, str]] = field(default_factory=list)
    already_done: int = 0
    not_pictures: int = 0


def beside(source: Path, tag: str) -> Path:
    """photo.jpg gives photo_x4.jpg, and the folder 2024.06 gives 2024.06_x4."""
    if source.is_dir():
        folder = source if source.name not in ("", "..") else source.resolve()
        return folder.parent / (folder.name + tag)
    return source.with_stem(source.stem + tag)


def plan_file(source: Path, target: Path, format: Format, planner: Planner) -> Plan:
    plan = Plan()
    _add_jobs(plan, {source: target}, format, planner)
    return plan


def plan_folders(
    inputs: Sequence[Path], output: Path | None, format: Format | None, planner: Planner
) -> Plan:
    """Send files and folders into the folder `output` or, without one, beside themselves."""
    plan = Plan()
    destinations = {}
    for path in inputs:
        if output is None:
            destinations[path] = beside(path, planner.tag)
        elif path.is_dir():
            destinations[path] = output if len(inputs) == 1 else output / path.resolve().name
        else:
            destinations[path] = output / path.name

    outputs = {path.resolve() for path in ([output] if output else destinations.values())}
    targets = {}
    for path, destination in destinations.items():
        if path.is_dir():
            for source in _pictures_in(path, outputs, plan):
                targets[source] = destination / source.relative_to(path)
        else:
            targets[path] = destination
    if format:
        targets = {source: _with_format(target, format) for source, target in targets.items()}
    _add_jobs(plan, _made_distinct(_without_own_results(targets)), format, planner)
    return plan


def _pictures_in(folder: Path, outputs: set[Path], plan: Plan) -> Iterator[Path]:
    """Links to folders are not followed, as they can loop."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        plan.failures.append((folder, str(error)))
        return
    for entry in entries:
        path = folder / entry.name
        if path.name.endswith(PARTIAL_SUFFIX):
            continue
        if entry.is_dir(follow_symlinks=False):
            if path.resolve() not in outputs:
                yield from _pictures_in(path, outputs, plan)
        elif is_picture(path):
            yield path
        else:
            plan.not_pictures += 1


def _with_format(target: Path, format: Format) -> Path:
    named = format_named(target)
    if named == format:
        return target
    return target.with_name((target.stem if named else target.name) + format.suffixes[0])


def _without_own_results(targets: dict[Path, Path]) -> dict[Path, Path]:
    """The second time, `fastsr upscale *.jpg` also names the results of the first."""
    results = {target for source, target in targets.items() if source != target}
    return {
        source: target
        for source, target in targets.items()
        if not (source in results and records.recipe_of(source))
    }


def _made_distinct(targets: dict[Path, Path]) -> dict[Path, Path]:
    """Number the second and later results of one name. Memory cards ignore case, so this does."""

    def key(path: Path) -> str:
        return str(path.absolute()).casefold()

    wanted = {key(target) for target in targets.values()}
    given: set[str] = set()
    distinct = {}
    for source, target in targets.items():
        if key(target) in given:
            numbered = (target.with_stem(f"{target.stem}-{n}") for n in itertools.count(2))
            distinct[source] = next(path for path in numbered if key(path) not in wanted)
            wanted.add(key(distinct[source]))
        else:
            distinct[source] = target
        given.add(key(target))
    return distinct


def _add_jobs(
    plan: Plan, targets: dict[Path, Path], format: Format | None, planner: Planner
) -> None:
    inputs = {_identity(source) for source in targets} - {None}
    for source, target in targets.items():
        try:
            job = planner.job(source, target, format)
            if _identity(target) in inputs:
                raise FileExistsError(f"{target} is an input, and inputs are never replaced")
            if job.is_done():
                plan.already_done += 1
            else:
                job.check()
                plan.jobs.append(job)
        except FAILURES as error:
            plan.failures.append((source, str(error)))


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
