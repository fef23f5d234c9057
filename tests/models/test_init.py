"""These tests run `cdrisk models init` on a registry that an earlier release made."""

import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from cdrisk.cli.main import cdrisk
from cdrisk.models import registry as store
from cdrisk.models.registry import SHIPPED, Registry
from tests.toy_models import WBC, publish_toy

FORMULA = "cdi-severity-formula"
RENEWED = ["cdi-severity", FORMULA, "cdi-severity-fused"]


@pytest.fixture
def site(tmp_path):
    root = shutil.copytree(SHIPPED, tmp_path / "our models")
    for name in RENEWED:
        Registry(root).rollback(name)
        shutil.rmtree(root / name / "2")
    return Registry(root)


def run(*arguments):
    return CliRunner().invoke(cdrisk, list(map(str, arguments)))


def init(folder):
    done = run("models", "init", folder)
    assert done.exit_code == 0, done.stderr
    return done


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_it_adds_what_is_lacking_promotes_nothing_and_prints_commands_that_do(site):
    before, done = contents(site.root), init(site.root)
    assert before.items() < contents(site.root).items()
    assert [line for line in done.stderr.splitlines() if "Added" in line] == [f"Added {name}@2." for name in RENEWED]
    for command in done.stdout.splitlines():
        assert run(*shlex.split(command)[1:]).exit_code == 0
    assert contents(site.root) == contents(SHIPPED)


def test_a_shipped_version_whose_number_is_taken_arrives_under_the_next_and_only_once(site):
    publish_toy(site, FORMULA, [WBC], [0.01])
    before, done = contents(site.root), init(site.root)
    after = contents(site.root)
    assert before.items() < after.items()
    assert f"promote {FORMULA}@3 " in done.stdout
    assert (
        site.load(FORMULA, "3").manifest.model_copy(update={"version": "2"}) == Registry().load(FORMULA, "2").manifest
    )

    again = init(site.root)
    assert (again.stdout, contents(site.root)) == ("", after)
    assert "already has every shipped version" in again.stderr


def test_a_number_that_the_pointer_still_names_is_not_reused(site):
    publish_toy(site, FORMULA, [WBC], [0.01])
    shutil.rmtree(site.root / FORMULA / "2")
    init(site.root)
    assert site.versions(FORMULA) == ["1", "3"]


def test_a_registry_of_a_sites_own_models_gets_them_all_and_commands_only_for_those_that_ship_active(tmp_path):
    site = Registry(tmp_path)
    publish_toy(site, "toy", [WBC], [0.01])
    references = [shlex.split(line)[3] for line in init(tmp_path).stdout.splitlines()]
    assert site.names() == sorted(["toy", *Registry().names()])
    assert site.active_versions() == {"toy": "1"}
    assert references == [f"{name}@{version}" for name, version in Registry().active_versions().items()]


def test_a_full_disk_leaves_no_part_of_a_version(site, monkeypatch):
    def write(path, content):
        if path.name == "SHA256SUMS":
            raise OSError(28, "No space left on device")
        path.write_bytes(content)

    before = contents(site.root)
    monkeypatch.setattr(store, "_write", write)
    assert run("models", "init", site.root).exit_code != 0
    assert contents(site.root) == before


def test_runs_at_the_same_time_add_one_copy(site):
    with ThreadPoolExecutor(4) as pool:
        numbers = list(pool.map(lambda _: site.adopt(Registry(), FORMULA, "2"), range(4)))
    assert (list(filter(None, numbers)), site.versions(FORMULA)) == (["2"], ["1", "2"])


def test_a_folder_that_holds_other_things_is_refused_and_left_alone(tmp_path):
    (tmp_path / "reports" / "2026").mkdir(parents=True)
    done = run("models", "init", tmp_path)
    assert done.exit_code != 0
    assert "not a model registry" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["reports"]
