"""What no linter can know: that the files in deploy/ agree with the program and with each other."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from spliceway.config.settings import Settings

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
IMAGE = f"spliceway:{PROJECT['version']}"


def settings_from(environment):
    """Unlike the program, this fails on a variable that is no setting."""
    own = {name: value for name, value in environment.items() if name.startswith("SPLICEWAY_")}
    return Settings(**{name.removeprefix("SPLICEWAY_").lower(): value for name, value in own.items()})


async def assert_serves_a_chain(proxy):
    chains = (await proxy.http.get("/status.json")).json()["chains"]
    assert max(len(chain["targets"]) for chain in chains) == 2


@pytest.mark.parametrize("name", ["sidecar", "gateway"])
async def test_a_pod_mounts_a_config_that_works_and_outlasts_the_drain(name, start_proxy, tmp_path):
    objects = {o["kind"]: o for o in yaml.safe_load_all((ROOT / f"deploy/kubernetes/{name}.yaml").read_text())}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    [container] = [c for c in pod.get("initContainers", []) + pod["containers"] if c["image"] == IMAGE]
    settings = settings_from({variable["name"]: variable.get("value") for variable in container["env"]})
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounts = {Path(mount["mountPath"]): volumes[mount["name"]] for mount in container["volumeMounts"]}

    assert mounts[settings.config.parent]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    config = objects["ConfigMap"]["data"][settings.config.name]
    for path in re.findall(r"\$\{file:(.+?)\}", config):
        assert "secret" in mounts[Path(path).parent]
        (secret := tmp_path / Path(path).name).write_text("sk-example\n")
        config = config.replace(path, str(secret))
    await assert_serves_a_chain(await start_proxy(config))

    on_loopback = "host" in settings.model_fields_set and settings.host == "127.0.0.1"
    assert on_loopback or "secret" in mounts[settings.api_keys_file.parent]
    pause = container["lifecycle"]["preStop"]["sleep"]["seconds"] if "lifecycle" in container else 0
    assert pause + settings.grace < pod["terminationGracePeriodSeconds"]


async def test_compose_passes_on_the_keys_that_its_config_needs(start_proxy, monkeypatch):
    service = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]["spliceway"]
    settings = settings_from(service["environment"])
    for name in (name for name, value in service["environment"].items() if value is None):
        monkeypatch.setenv(name, "sk-example")
    source, folder, _ = service["volumes"][0].split(":")
    config = ROOT / "deploy" / source / settings.config.relative_to(folder)
    await assert_serves_a_chain(await start_proxy(config.read_text()))
    assert service["image"] == IMAGE
    assert settings.grace < int(service["stop_grace_period"].removesuffix("s"))


def test_the_image_pins_every_dependency_within_its_range():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    extras = [line for extra in PROJECT["optional-dependencies"].values() for line in extra]
    for requirement in map(Requirement, PROJECT["dependencies"] + extras):
        assert pins[requirement.name] in requirement.specifier
