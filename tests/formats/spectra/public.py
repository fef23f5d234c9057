from cdrisk.formats.source import Source
from cdrisk.formats.spectra.files import spectra_in
from cdrisk.formats.spectra.raw import Raw


def raws(path):
    source = Source(b"" if path.is_dir() else path.read_bytes(), path.name, path)
    return [item for item in spectra_in(source) if isinstance(item, Raw)]
