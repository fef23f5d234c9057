"""The ACLs of docs/security.md, read from its table so that the page cannot drift from what is tested."""

import re
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from cdrisk.contracts.settings import Settings

PAGE = Path(__file__).parents[1] / "docs" / "security.md"
RESOURCES = {
    "Topic": (ResourceType.TOPIC, ACLResourcePatternType.LITERAL),
    "Group": (ResourceType.GROUP, ACLResourcePatternType.LITERAL),
    "Group prefix": (ResourceType.GROUP, ACLResourcePatternType.PREFIXED),
    "Transactional id prefix": (ResourceType.TRANSACTIONAL_ID, ACLResourcePatternType.PREFIXED),
}
OPERATIONS = {operation.name.title().replace("_", ""): operation for operation in ACLOperation}


class Right(NamedTuple):
    role: str
    resource: str
    name: str
    operation: str


def _documented():
    section = PAGE.read_text().split("### ACLs\n")[1].split("\n#")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")]
    role = None
    for first, _, resource, names, operations in rows[2:]:
        role = first.strip(" `") or role
        for name in re.findall("`(.+?)`", names):
            yield from (Right(role, resource.strip(), name, one.strip()) for one in operations.split(","))


RIGHTS = list(_documented())
USERS = {right.role: f"made-up-password-of-{right.role}" for right in RIGHTS}


def grant(pipeline, rights=RIGHTS):
    """Grants them on the pipeline's own topics and group, in place of the default names."""
    fields = [field for field in Settings.model_fields if field.endswith(("_topic", "_topics", "_group"))]
    names = {Settings.model_fields[field].default: getattr(pipeline.settings, field) for field in fields}
    names["cdrisk.deliver."] = f"{pipeline.settings.kafka_group}.deliver."
    acls = []
    for right in rights:
        kind, matching = RESOURCES[right.resource]
        pattern = ResourcePattern(kind, names[right.name], matching)
        acls.append(ACL(f"User:{right.role}", "*", OPERATIONS[right.operation], ACLPermissionType.ALLOW, pattern))
    with closing(pipeline.bus.admin()) as admin:
        assert admin.create_acls(acls)["failed"] == []


def login(cluster, role):
    """The settings of a process that plays the role."""
    return {
        "kafka_bootstrap": cluster.login_bootstrap,
        "kafka_security": "SASL_PLAINTEXT",
        "kafka_mechanism": "PLAIN",
        "kafka_username": role,
        "kafka_password": USERS[role],
    }
