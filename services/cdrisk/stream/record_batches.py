"""Reading Kafka's batches of records so that none, however odd or well compressed, blocks its partition."""

import gzip
import io
from collections.abc import Callable, Iterator
from typing import Any

import lz4.frame
import zstandard
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from cdrisk.contracts import limits

# A record with this header stands for one whose batch was too large to unpack. It has no value.
UNREAD_HEADER = "cdrisk-unread"


def _open_zstd(file: io.BytesIO) -> Any:
    return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)


# Snappy is left to kafka-python, as it cannot compress more than about 21 times.
_OPENERS: dict[int, Callable[[io.BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: _open_zstd,
}


def is_unread(record: Any) -> bool:
    return record.value is None and (UNREAD_HEADER, b"") in record.headers


class RecordBatch(DefaultRecordBatch):  # type: ignore[misc]
    _buffer: bytearray
    _pos: int
    _decompressed: bool

    def __iter__(self) -> Iterator[Any]:
        if not self._decompressed and (opener := _OPENERS.get(self.compression_type)):
            unpacked = bytearray()
            with opener(io.BytesIO(self._buffer[self._pos :])) as file:
                while chunk := file.read(limits.MIB):
                    unpacked += chunk
                    if len(unpacked) > limits.BATCH_BYTES:
                        return self._unread()
            self._buffer, self._pos, self._decompressed = unpacked, 0, True
        records: Iterator[Any] = super().__iter__()
        return records

    def _unread(self) -> Iterator[Any]:
        for offset in range(self.base_offset, self.next_offset):
            yield DefaultRecord(0, offset, self.max_timestamp, self.timestamp_type, None, None, [(UNREAD_HEADER, b"")])

    def _read_msg(self) -> Any:
        """Brokers take a header whose key is not UTF-8, and kafka-python would never read past its record."""
        try:
            return DefaultRecordBatch._read_msg(self)
        except UnicodeDecodeError:
            self._buffer = _LenientBytes(self._buffer)
            return DefaultRecordBatch._read_msg(self)


class _LenientBytes(bytearray):
    def __getitem__(self, where: Any) -> Any:
        found = super().__getitem__(where)
        return _LenientBytes(found) if isinstance(where, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
