from datetime import timedelta

import click
import orjson

from cdrisk.cli.options import bootstrap_option, json_option, settings_with
from cdrisk.cli.output import write_lines, write_table
from cdrisk.clinical.labs.analytes import SITE_CHOICES
from cdrisk.clinical.labs.catalogue import Catalogue

Row = dict[str, str | int]


@click.command()
@click.option("--passed-over", is_flag=True, help="Instead, count the codes on the lab topics that are not used.")
@click.option(
    "--hours",
    type=click.FloatRange(0, 24 * 3650, min_open=True),
    default=24,
    show_default=True,
    help="How far back to count.",
)
@json_option
@bootstrap_option
def codes(passed_over: bool, hours: float, as_json: bool, bootstrap: str | None) -> None:
    """List the codes that cdrisk knows, with those of the site map."""
    rows = _passed_over(timedelta(hours=hours), bootstrap) if passed_over else _known(Catalogue(settings_with()))
    if as_json:
        write_lines(map(orjson.dumps, rows))
    else:
        columns = (
            ("count", "code", "name", "unit", "note") if passed_over else ("code", "analyte", "unit", "name", "source")
        )
        write_table([name.upper() for name in columns], ([str(row[name]) for name in columns] for row in rows))


def _known(catalogue: Catalogue) -> list[Row]:
    rows: list[Row] = []
    for name, analyte in catalogue.analytes.items():
        for code in catalogue.codes_of(name):
            source = "site map" if code in catalogue.local_codes else "LOINC"
            rows.append(
                {"code": code, "analyte": name, "unit": analyte.unit or "", "name": analyte.title, "source": source}
            )
    unused = {"analyte": "", "unit": ""}
    rows += [{"code": code, **unused, "name": "ignored", "source": "site map"} for code in sorted(catalogue.ignored)]
    return rows + [
        {"code": code, **unused, "name": f"may be {name}: map or ignore it", "source": "LOINC"}
        for code, name in SITE_CHOICES.items()
        if not (catalogue.coded(code) or catalogue.ignores(code))
    ]


def _passed_over(span: timedelta, bootstrap: str | None) -> list[Row]:
    from cdrisk.cli.kafka import bus_at
    from cdrisk.stream.passed_over import passed_over_since

    with bus_at(bootstrap) as bus:
        counts = passed_over_since(bus, span)
    ordered = sorted(counts.items(), key=lambda item: (not item[0].raises_doubt, -item[1], item[0]))
    return [
        {
            "count": count,
            "code": one.code,
            "name": one.title,
            "unit": one.unit,
            "note": "raises doubt" * one.raises_doubt,
        }
        for one, count in ordered
    ]
