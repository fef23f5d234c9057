"""Profile tables as lab events, one for each sample."""

from hashlib import blake2b
from pathlib import PurePath

from cdrisk.contracts.errors import Reason, Refusal, Refused
from cdrisk.contracts.events import Profile
from cdrisk.formats.profiles.biom import is_biom
from cdrisk.formats.profiles.lineages import is_taxonomy
from cdrisk.formats.profiles.load import complete, find_tables
from cdrisk.formats.profiles.table import ProfileTable
from cdrisk.formats.source import Context, Found, Items, PassedOver, Source
from cdrisk.formats.tables.columns import role_of
from cdrisk.formats.tables.grid import grids_if_any
from cdrisk.formats.tables.identity import Events, Fields, RowFields, placed, read_status, without_suffixes
from cdrisk.formats.tables.reader import holds_results, read_results
from cdrisk.formats.tables.results import OTHER_COLUMN


def recognises(source: Source) -> bool:
    return bool(find_tables(source)) or is_taxonomy(source)


def read(source: Source, context: Context) -> Items:
    if not (loaders := find_tables(source)):
        if is_taxonomy(source):
            raise Refused(Reason.MALFORMED, "this is a taxonomy: give it with --taxonomy, beside its table")
        raise Refused(Reason.MALFORMED, "a BIOM table must be a file or a record of its own")
    for load in loaders:
        try:
            table = complete(load(), source, context.taxonomy, context.method)
            yield from (PassedOver(name, "a column that is no abundance") for name in table.ignored)
            if table.reference:
                yield from _events(table, source, context, by_otu=True)
            if table.lineages:
                yield from _events(table, source, context, by_otu=False)
        except Refused as refused:
            # JSON Lines would come here again, and be parsed whole, for each line that looks like BIOM.
            if is_biom(source.data):
                raise
            yield refused.refusal
    # Results may stand beside the taxa, or on another sheet.
    for grid in grids_if_any(source):
        if holds_results(grid, context.catalogue):
            items = read_results(grid, context)
            yield from (item for item in items if not (isinstance(item, PassedOver) and item.title == OTHER_COLUMN))


def _events(table: ProfileTable, source: Source, context: Context, by_otu: bool) -> Items:
    grid = table.grid
    # Splitting every row of a wide table is slow, so it is done only where a row has more to say.
    says_more = grid is not None and any(role_of(name) not in (None, "sample") for name in grid.header)
    fields_of = RowFields(grid, context.site) if grid is not None and says_more else None
    event = Events(context, fields_of is not None and fields_of.names_patients)
    empty = Profile(table.method, {}, table.reference if by_otu else None)
    for number, (profile, fingerprint) in enumerate(table.profiles(by_otu)):
        where = grid.where(number) if grid is not None else f"sample {number + 1}"
        if refusal := profile if isinstance(profile, Refusal) else table.refusals.get(number):
            yield refusal.model_copy(update={"where": refusal.where or where})
        try:
            fields: Fields = {"sample": table.samples[number] or _name_of(source, table, context)}
            if grid is not None and fields_of:
                row = grid.row(number)
                fields = (
                    fields_of(row)
                    if fields_of.roles.keys() & {"sample", "specimen_id", "patient_id"}
                    else fields | fields_of(row)
                )
                if "status" in fields_of.roles:
                    fields["status"] = read_status(row[fields_of.roles["status"]])
            payload = None if isinstance(profile, Refusal) else profile
            yield Found(event(fields, fingerprint, profile=empty), where, payload=payload)
        except Refused as refused:
            if not (refusal and refused.refusal.message == refusal.message):
                yield placed(refused, where)


def _name_of(source: Source, table: ProfileTable, context: Context) -> str:
    """Of the only sample in a file that does not name it."""
    if len(table.samples) > 1:
        return ""
    name = PurePath(source.name).name
    if name:
        return name if context.samples else without_suffixes(name)[-1]
    if context.samples:
        raise Refused(Reason.NO_PATIENT, "the profile does not name its sample: give it as a file of that name")
    return f"profile-{blake2b(source.data, digest_size=6).hexdigest()}"
