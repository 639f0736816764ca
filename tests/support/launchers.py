"""Nodes and launchers around the fixtures `rig` and `bench`, and what they resolve to."""

import hashlib
from pathlib import Path

from peppy_validate import Folders, all_violations, resolve_launcher
from support.documents import FIXTURES, RIG, edited, write
from support.hubs import document

PIN = hashlib.sha256((FIXTURES / "rig.json5").read_bytes()).hexdigest()


def slot(link_id="rig", **rest):
    return {"name": "rig", "tag": "v1-b", "link_id": link_id, **rest}


def node(name, parameters=None, **depends_on):
    execution = {"language": "python", "run_cmd": ["true"], "parameters": parameters or {}}
    written = document("node", name, execution=execution)
    written["manifest"]["depends_on"] = depends_on
    return written


def robot(name="robot", parameters=None, **depends_on):
    """A node that implements `rig`."""

    def listed(members):
        return [{"link_id": "own", "name": member} for member in members]

    written = node(name, parameters, **depends_on)
    written["manifest"]["implements"] = [slot("own")]
    written["interfaces"] = {
        "topics": {"emits": listed(RIG.topics)},
        "services": {"exposes": listed(RIG.services)},
        "actions": {"exposes": listed(RIG.actions)},
    }
    return written


def container(name):
    execution = {"language": "python", "container": {"def_file": "a.def"}}
    return document("node", name, execution=execution)


def exposure(name, tag="v1", edits=None):
    return edited("bench", {"manifest.name": name, "manifest.tag": tag, **(edits or {})})


def instance(instance_id, **rest):
    return {"instance_id": instance_id, **rest}


def deploy(name, *instances):
    return {"source": {"name": f"{name}:v1"}, "instances": list(instances)}


def serve(*exposures, instance_id="server", **rest):
    """By default, with the target `rig` linked to the instance of `ROBOT`."""
    served = instance(instance_id, **{"links": {"rig": "arm"}, **rest})
    return {"source": {"exposures": list(exposures)}, "instances": [served]}


ROBOT = deploy("robot", instance("arm"))


def launcher(*deployments, **rest):
    return {"peppy_schema": "launcher/v1", "deployments": list(deployments), **rest}


def add(*documents):
    """Write each into the current folder, as `<name>_<tag>.json5`."""
    for each in documents:
        write(Path("{name}_{tag}.json5".format(**each["manifest"])), each)


def resolve(written, resolver=None, places=None, **options):
    """By default against the current folder."""
    path = write(Path("launcher.json5"), written)
    return resolve_launcher(path, resolver or Folders(["."]), places, **options)


def planned(*deployments):
    resolved = resolve(launcher(*deployments))
    assert all_violations(resolved.results) == []
    return resolved.plan


def refusals(resolved):
    assert resolved.plan is None
    return all_violations(resolved.results)


def refused(*deployments):
    return refusals(resolve(launcher(*deployments)))


def told(violations):
    """Each rule, with the text of the line that it points to."""
    lines = {v.path: Path(v.path).read_text().splitlines() for v in violations}
    return [(v.rule, lines[v.path][v.line - 1].strip(" ,")) for v in violations]


def ids(plan):
    return [[each.instance_id for each in wave] for wave in plan.waves]
