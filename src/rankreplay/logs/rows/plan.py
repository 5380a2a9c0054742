"""Decide, once, which columns are read and what each of them means."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rankreplay.base.errors import InputError, did_you_mean
from rankreplay.logs.files.file import File
from rankreplay.logs.rows import names
from rankreplay.logs.rows.events import Events, open_events
from rankreplay.logs.rows.formula import Binder, MissingColumn, Source, text_of, uses_of
from rankreplay.logs.rows.reader import INDEX, ROW, ColumnReader, Use
from rankreplay.logs.rows.recompute import Recompute, bind_replayed
from rankreplay.logs.rows.wanted import Wanted
from rankreplay.logs.side_table import SideTable
from rankreplay.scenario.expressions import Kind
from rankreplay.scenario.log import ID_ROLES, ROLES, LogSettings

# Roles that are labels and nothing else: they are read only when a study asks for them.
_ON_DEMAND = ("query", "advertiser", "arm")
_KEY_ORDER = {"query": 0, "advertiser": 2, "item": 3}  # Any other column has 1.


@dataclass
class ReadPlan:
    """All that a worker needs, to turn a slice into a batch."""

    settings: LogSettings
    reader: ColumnReader
    names: frozenset[str]  # Every role that the log has.
    roles: dict[str, Source] = field(default_factory=dict)  # Those that are read.
    columns: dict[str, str] = field(default_factory=dict)  # See `Log.columns`.
    by_name: list[str] = field(default_factory=list)  # Roles that nothing but a name gave.
    filter: Source | None = None
    digest: Source | None = None  # See `File.digest`.
    key: dict[str, Source] = field(default_factory=dict)
    labels: dict[str, Source] = field(default_factory=dict)
    wanted: dict[str, Wanted] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)  # For each wanted expression.
    recompute: dict[str, Recompute] = field(default_factory=dict)  # Or else one of these.
    frames: dict[str, dict[str, Source | None]] = field(default_factory=dict)  # None: position.
    joined: list[str] = field(default_factory=list)  # What is wanted of a `SideTable`.
    events: list[Events] = field(default_factory=list)
    all_shown: bool = True  # What a log with no positions means.
    notes: list[str] = field(default_factory=list)
    unasked: set[str] = field(default_factory=set)  # Labels that serve only to quote an id.
    rows: int = 0  # About how many the log has.
    seed: int = 0

    def size_up(self, rows: int) -> None:
        """A long log is spared the time and memory of carrying every id as it was written."""
        self.reader.row_type = np.min_scalar_type(max(rows, 1 << 16)).type
        self.rows = rows
        if rows > names.NAMED_ROWS:
            self.labels = {
                name: own for name, own in self.labels.items() if name not in self.unasked
            }

    def narrowed(self, sources: Iterable[Source | None]) -> "ReadPlan":
        """A plan that keeps the same rows, and reads only what these sources need."""
        uses = [use for source in (*sources, self.filter) if source for use in uses_of(source)]
        return replace(self, reader=self.reader.narrowed(uses), wanted={}, events=[])

    @property
    def grouped(self) -> bool:
        """Whether a request may have several rows."""
        return "request" in self.names

    @property
    def carried(self) -> set[Use]:
        """The columns that are still needed after the rows are grouped."""
        frames = (source for frame in self.frames.values() for source in frame.values() if source)
        sources = [*self.sources.values(), *self.labels.values(), *frames]
        sources += [self.digest] if self.digest else []
        return {use for source in sources for use in uses_of(source)}


def role_texts(settings: LogSettings, files: list[File]) -> dict[str, str]:
    """Each role that the log has, with its column or expression."""
    named = {role: role for role in ROLES if any(file.find(role) for file in files)}
    texts = named | files[0].roles | settings.columns
    return {role: texts[role] for role in ROLES if texts.get(role)}


def make_plan(
    settings: LogSettings,
    files: list[File],
    wanted: Mapping[str, Wanted],
    labels: Sequence[str],
    key: Sequence[str] | None,
    needs_clicks: bool,
    seed: int,
) -> ReadPlan:
    binder = Binder(files, ColumnReader(settings), role_texts(settings, files))
    plan = ReadPlan(settings, binder.reader, frozenset())
    if items := files[0].find(binder.roles.get("item", "")):
        binder.reader.expect_lists_like(files[0], items)
    if settings.filter:
        plan.filter = binder.bind(settings.filter, "number", "filter")
    _expect_events(binder, settings)
    _expect_lists(binder, plan)
    plan.labels = {role: binder.role(role, "id") for role in names.ROLES if role in binder.roles}
    plan.unasked, plan.seed = set(plan.labels) - set(labels), seed
    _check_roles(binder, needs_clicks)
    plan.names = frozenset(binder.roles)
    plan.all_shown = "click" in binder.roles
    for role in binder.roles:
        if role not in _ON_DEMAND:
            plan.roles[role] = binder.role(role, _kind(role))
        elif role in settings.columns:
            binder.check(binder.roles[role], f"columns.{role}")
    plan.by_name = [role for role in plan.roles if role not in settings.columns | files[0].roles]
    if files[0].digest and binder.roles.get("request") == files[0].roles["request"]:
        plan.digest = binder.name(files[0].digest, "number", "the log")
    plan.events = open_events(settings, binder)
    plan.key = {name: _label(binder, name, "id", "key") for name in _key_names(binder, key)}
    plan.labels |= {
        name: _label(binder, name, "any", "the scenario")
        for name in labels
        if name in binder.roles or name not in names.ROLES or binder.column(name)
    }
    for name, asked in wanted.items():
        _want(plan, binder, name, asked)
    _check_lists(plan)
    if settings.clicks and Use("click", "number") not in uses_of(plan.roles["click"]):
        raise InputError(
            f"[log] columns takes the clicks from {binder.roles['click']!r}, so the file under "
            "[log.clicks] would go unused. Remove one of the two."
        )
    valueless = any(one.name == "conversion" and "value" not in one.numbers for one in plan.events)
    if valueless and Use("conversion_value", "number") in plan.carried:
        raise InputError(
            "The scenario reads conversion_value, and the file of conversions has no column "
            "'value'. Name it under [log.conversions], as in columns = { value = \"amount\" }."
        )
    plan.columns = _columns_read(plan, binder)
    if "weight" in plan.by_name:
        plan.notes.append(
            "Column 'weight' is taken as the sampling weight. If it is something else, set "
            'columns = { weight = "" }.'
        )
    return plan


def _columns_read(plan: ReadPlan, binder: Binder) -> dict[str, str]:
    sources = plan.labels | plan.key | plan.roles
    texts = {role: text_of(sources[role]) for role in binder.roles if role in sources}
    columns = {role: text for role, text in texts.items() if text not in binder.made.values()}
    return columns | {name: text for events in plan.events for name, text in events.columns.items()}


def _key_names(binder: Binder, key: Sequence[str] | None) -> list[str]:
    """The query comes first and the item last, in whatever order and by whatever name they came."""
    roles = [role for role in _KEY_ORDER if role in binder.roles]
    if key is None:
        return [role for role in roles if role != "advertiser"]
    role_of = {own: role for role in roles if (own := binder.column(binder.roles[role]))}
    named = (one if one in roles else role_of.get(binder.column(one) or "", one) for one in key)
    return sorted(dict.fromkeys(named), key=lambda name: _KEY_ORDER.get(name, 1))


def _kind(role: str) -> Kind:
    return "id" if role in ID_ROLES else "time" if role == "time" else "number"


def _label(binder: Binder, name: str, kind: Kind, where: str) -> Source:
    if name in binder.roles:
        return binder.role(name, _kind(name))
    return binder.bind(name, kind, where)


def _want(plan: ReadPlan, binder: Binder, name: str, asked: Wanted) -> None:
    before = dict(binder.reader.uses), set(binder.reader.lists)
    try:
        if isinstance(asked.source, SideTable):
            # A batch has the hashes of its roles. A column that merely has the name must be kept.
            others = [role for role in names.ROLES if role not in binder.roles]
            plan.labels |= {one: binder.name(one, "id", asked.where) for one in others}
            plan.joined.append(name)
            return
        first = plan.settings.first_position
        if (
            asked.replayed
            and isinstance(asked.source, str)
            and (recompute := bind_replayed(binder, asked, asked.source, first))
        ):
            plan.recompute[name] = recompute
            plan.labels |= {use.name: use for use in recompute.logged}
        elif isinstance(asked.source, str | float | int):
            plan.sources[name] = binder.bind(asked.source, "number", asked.where, asked.constants)
            if asked.keeps_inputs:
                plan.labels |= {use.name: use for use in uses_of(plan.sources[name])}
        else:
            columns = asked.source.columns
            plan.frames[name] = {
                one: _input(binder, one, asked.where, asked.ids) for one in columns
            }
        plan.wanted[name] = asked
    except MissingColumn:
        if not asked.optional:
            raise
        binder.reader.uses, binder.reader.lists = before


def _input(binder: Binder, name: str, where: str, by_role: Sequence[str]) -> Source | None:
    """A column for a model or a join: as it was read, unless it is asked for by its role."""
    if name == "position":
        return None
    if name in by_role and name in binder.roles:
        return binder.role(name, "id")
    column = binder.column(name)
    if not column:
        return binder.name(name, _kind(name), where)
    ids = {binder.column(binder.roles[role]) for role in ID_ROLES if role in binder.roles}
    # In text, the ids 1.1 and 1.10 would be one number.
    inexact = column in ids and any(
        f.textual and f.type_of(f.find(name) or column).is_float() for f in binder.files[:1]
    )
    return binder.reader.add(Use(column, "id" if inexact else "any"), binder.files)


def _expect_events(binder: Binder, settings: LogSettings) -> None:
    made = ["click"] * bool(settings.clicks)
    if settings.conversions:
        made += ["conversion", "conversion_value"]
    for name in made:
        if binder.column(name):
            raise InputError(
                f"{binder.files[0].name} has a column {name!r}, and the scenario names a file that "
                "would give it another. Remove one of the two."
            )
        binder.made[name] = name
    if settings.clicks:
        binder.roles.setdefault("click", "click")


def _expect_lists(binder: Binder, plan: ReadPlan) -> None:
    """A row of lists is a request, and the order of its lists is the order on the page."""
    if "item" in binder.roles:
        binder.role("item", "id")
    if not binder.reader.lists:
        return
    if "request" not in binder.roles:
        binder.made["request"], binder.roles["request"] = ROW, "request"
    if "position" not in binder.roles and "click" in binder.roles:
        binder.made["position"], binder.roles["position"] = INDEX, "position"
        plan.notes.append("The log has no positions, so each list is taken as shown, in its order.")


def _check_lists(plan: ReadPlan) -> None:
    lists = plan.reader.lists
    for role in ("item", "position", "click") if lists else ():
        source = plan.roles.get(role)
        if source is None and role != "item":
            continue
        read = (
            {use.column for use in uses_of(source) if use in plan.reader.uses} if source else {""}
        )
        if read and not read & lists:
            raise InputError(
                f"Column {min(lists)!r} holds a list on each row, but the log's {role} does not. "
                'Give it as a list too, or as an expression such as click = "item == clicked".'
            )


def _check_roles(binder: Binder, needs_clicks: bool) -> None:
    roles, file = binder.roles, binder.files[0]
    needed = ["item"] * ("request" in roles) + ["click"] * (needs_clicks or "position" in roles)
    if missing := [role for role in needed if role not in roles]:
        mapping = ", ".join(f'{role} = "..."' for role in missing)
        raise InputError(
            f"{file.name} has no column {' or '.join(map(repr, missing))}. "
            f"{did_you_mean(missing[0], file.columns)} Name it with columns = {{ {mapping} }}."
        )
