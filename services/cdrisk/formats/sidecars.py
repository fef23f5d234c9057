"""A sample sheet and a taxonomy explain other files, so they are read first."""

from cdrisk.contracts.site import Site
from cdrisk.formats.source import Context, Source


def context_with(site: Site, sheet: Source | None, taxonomy: Source | None, method: str | None) -> Context:
    """Each reader is imported only if its file is given. Raises Refused."""
    samples = lineages = None
    for source in filter(None, (sheet, taxonomy)):
        source.use_encoding(site)
    if sheet:
        from cdrisk.formats.tables.sample_sheet import read_sample_sheet

        samples = read_sample_sheet(sheet, site)
    if taxonomy:
        from cdrisk.formats.profiles.lineages import read_lineages

        lineages = read_lineages(taxonomy)
    return Context(site, samples, lineages, method)
