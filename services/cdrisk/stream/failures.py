"""Which failures of a session another one cannot cure."""

from kafka import errors

from cdrisk.contracts.errors import CdriskError

# A fault that is no outage and comes back this often, with nothing committed in between, will go on coming back.
REPEATS = 5

_INCURABLE: dict[tuple[type[Exception], ...], str] = {
    (errors.AuthorizationError,): "Kafka denies access ({}). docs/security.md lists the ACLs.",
    (errors.InvalidSessionTimeoutError,): (
        "kafka_timeout_seconds is outside the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms. "
        "The least is 6 seconds, unless they were changed."
    ),
    (errors.InvalidTransactionTimeoutError,): "kafka_timeout_seconds is over the brokers' transaction.max.timeout.ms.",
    (errors.UnsupportedCodecError, errors.UnsupportedCompressionTypeError): (
        "A topic is compressed in a way that this installation cannot read ({}). Install cdrisk with its dependencies."
    ),
    (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError): (
        "A record is too large for one of cdrisk's topics. Raise their max.message.bytes to 1 MiB or more."
    ),
    (errors.InvalidRecordError, errors.InvalidTimestampError, errors.PolicyViolationError): (
        "Kafka refuses the records that cdrisk writes ({}). Check its topics' settings, and this machine's clock."
    ),
    (errors.UnsupportedVersionError, errors.InconsistentGroupProtocolError, errors.InvalidGroupIdError): (
        "The brokers cannot serve this worker's group or its transactions ({}). Check their version and kafka_group."
    ),
}


def incurable(error: BaseException, repeats: int) -> CdriskError | None:
    """`repeats` counts the sessions in a row that ended with an error of this type."""
    for kinds, advice in _INCURABLE.items():
        if stems_from(error, kinds):
            return CdriskError(advice.format(error))
    may_be_outage = isinstance(error, errors.KafkaError) and not stems_from(error, (errors.CorruptRecordError,))
    if repeats < REPEATS or may_be_outage:
        return None
    why = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else type(error).__name__
    return CdriskError(f"The worker failed {repeats} times in a row on {why}. Nothing is lost by stopping.")


def stems_from(error: BaseException | None, kinds: tuple[type[Exception], ...]) -> bool:
    """kafka-python gives some errors only as the cause of another, and some only by name in another's text."""
    if not isinstance(error, errors.KafkaError):
        return False
    return (
        isinstance(error, kinds)
        or any(kind.__name__ in str(error) for kind in kinds)
        or stems_from(error.__cause__, kinds)
    )
