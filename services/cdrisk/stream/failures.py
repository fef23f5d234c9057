"""Which failures of a session another one cannot cure."""

from kafka import errors

from cdrisk.contracts.errors import CdriskError

# A fault that is not Kafka's and comes back this often, with nothing committed in between, will go on coming back.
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


def incurable(error: BaseException | None, repeats: int) -> CdriskError | None:
    """`repeats` counts the sessions in a row that ended with an error of this type."""
    first = error
    while error is not None:
        for kinds, advice in _INCURABLE.items():
            if isinstance(error, kinds):
                return CdriskError(
                    advice.format(error if isinstance(error, errors.AuthorizationError) else type(error).__name__)
                )
        error = error.__cause__
    if repeats >= REPEATS and not isinstance(first, errors.KafkaError):
        why = (
            f"{first.filename}: {first.strerror}"
            if isinstance(first, OSError)
            else f"{type(first).__name__}, which its log places"
        )
        return CdriskError(f"The worker failed {repeats} times in a row on {why}. Nothing is lost by stopping.")
    return None
