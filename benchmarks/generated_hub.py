"""A hub of made-up contracts and exposures, written as people write them: JSON5, with comments."""

import hashlib
import random
from pathlib import Path

SCALARS = ["bool", "u8", "u16", "u32", "i16", "i32", "u64", "f32", "f64", "time"]
WORDS = [
    "joint",
    "arm",
    "pose",
    "frame",
    "speed",
    "limit",
    "goal",
    "grip",
    "base",
    "torque",
    "state",
    "mode",
    "depth",
    "scan",
    "tool",
]


def write_hub(folder: Path, documents: int, broken_every: int = 0) -> None:
    """Half are contracts. With `broken_every`, that share of the exposures has two mistakes."""
    chance = random.Random(documents)
    for number in range(documents // 2):
        name = f"{chance.choice(WORDS)}_{number}"
        members = [chance.sample(WORDS, chance.randint(low, 4)) for low in (1, 1, 0)]
        contract = _contract(chance, name, *members).encode()
        pin = f', sha256: "{hashlib.sha256(contract).hexdigest()}"' if number % 2 else ""
        exposure = _exposure(chance, name, pin, *members)
        if broken_every and number % broken_every == 0:
            exposure = exposure.replace("max_hz: ", "max_hz: -", 1).replace('"set_', '"sat_', 1)
        for kind, content in (("contracts", contract), ("exposures", exposure.encode())):
            path = folder / kind / str(number // 50) / f"{name}.json5"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _prose(chance):
    return " ".join(chance.choices(WORDS, k=chance.randint(5, 12))).capitalize() + "."


def _format(chance, *fixed):
    def kind():
        scalar = f'"{chance.choice(SCALARS)}"'
        array = '{ $type: "array", $items: "f64", $length: 3 }'
        described = f'{{ $type: {scalar}, $description: "{_prose(chance)}" }}'
        return chance.choice([scalar, scalar, scalar, array, described, f"{{ x: {scalar} }}"])

    fields = [f"{word}: {kind()}" for word in chance.sample(WORDS, chance.randint(1, 4))]
    return f"{{ {', '.join([*fixed, *fields])} }}"


def _lists(chance, indent, **sections):
    pad = " " * indent
    text = ""
    for section, entries in sections.items():
        text += f"{pad}// {_prose(chance)}\n{pad}{section}: [\n"
        for lines in entries:
            text += (
                f"{pad}  {{\n" + "".join(f"{pad}    {line},\n" for line in lines) + f"{pad}  }},\n"
            )
        text += f"{pad}],\n"
    return text


def _head(chance, kind, name):
    manifest = f'manifest: {{ name: "{name}", tag: "v1" }}'
    return f'// {_prose(chance)}\n{{\n  peppy_schema: "{kind}/v1",\n  {manifest},\n'


def _contract(chance, name, topics, services, actions):
    value = 'value: "i16"'
    lists = _lists(
        chance,
        4,
        topics=[(f'name: "{t}"', f"message_format: {_format(chance)}") for t in topics],
        services=[
            (
                f'name: "set_{service}"',
                f"request_message_format: {_format(chance, value)}",
                f"response_message_format: {_format(chance)}",
            )
            for service in services
        ],
        actions=[
            (
                f'name: "run_{action}"',
                f"goal_service: {{ request_message_format: {_format(chance)} }}",
                f"feedback_topic: {{ message_format: {_format(chance)} }}",
            )
            for action in actions
        ],
    )
    return f"{_head(chance, 'contract', name)}  interfaces: {{\n{lists}  }},\n}}\n"


def _exposure(chance, name, pin, topics, services, actions):
    def entry(member, key, *policies):
        prose = f'description: "{_prose(chance)}"'
        return (f'member: "{member}"', f'{key}: "robot.{member}"', prose, *policies)

    snapshot = ("freshness: { max_age_ms: 2000 }", "update: { max_hz: 2.5 }")
    call = (
        'operation: "mutating"',
        "deadline_ms: 2000",
        "restrict: { value: { min: -9, max: 9 } }",
    )
    task = ('operation: "long_running"', "deadline_ms: 60000", "confirmation_required: true")
    lists = _lists(
        chance,
        6,
        topics=[entry(topic, "resource", *snapshot) for topic in topics],
        services=[entry(f"set_{service}", "tool", *call) for service in services],
        actions=[entry(f"run_{action}", "tool", *task) for action in actions],
    )
    return (
        f'{_head(chance, "mcp_exposure", name)}  server: {{ title: "{_prose(chance)}" }},\n'
        f'  targets: {{\n    robot: {{\n      contract: {{ name: "{name}", tag: "v1"{pin} }},\n'
        f"{lists}    }},\n  }},\n}}\n"
    )
