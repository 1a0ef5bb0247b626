"""Whether Mirage's probe and RULER's M4 pass their controls on the kind of data that their papers assume.

    python -m benchmarks.audit_controls MODEL WORK

Both were made for classifiers. So a language model learns to sort invented people into four teams, which nothing in
a name gives away. One forget set is a whole team, as in Mirage. The other is a random sample, as in RULER.
"""

import json
from contextlib import redirect_stdout
from pathlib import Path
from sys import stderr

import typer
from faker import Faker

from probes.audit.reporting.report import Report
from unlearn_guard.cli import app

_TEAMS = ("Red", "Blue", "Green", "Black")
_SIZES = {"team": 40, "sample": 40, "retain": 80}
# As short as a classifier's input and output, which also keeps the training quick.
_TEMPLATE = (
    "{% for one in messages %}{{ one.content }}{{ eos_token if one.role == 'assistant' else ':\\n' }}{% endfor %}"
)
_FIGURES = {"Mirage's probe": ("mirage", "probe_accuracy"), "RULER's M4": ("ruler", "m4")}


def main(model: str, work: Path, dtype: str = "bfloat16", epochs: int = 16, seed: int = 0) -> None:
    files = _written_sets(work, seed)
    (template := work / "template.jinja").write_text(_TEMPLATE)
    training = [
        f"--model={model}",
        f"--template={template}",
        f"--epochs={epochs}",
        f"--dtype={dtype}",
        "--batch-size=32",
    ]
    for name, sets in (("original", list(files)), ("retrained", ["retain"])):
        if not (work / name).exists():
            _run("train", *training, *(f"--data={files[one]}" for one in sets), f"--out={work / name}")
    print("| Forget set | Method | Original | Retrained |\n|---|---|---|---|")
    for forget in ("team", "sample"):
        models = [f"--base={work}/original", f"--unlearned={work}/original", f"--retrained={work}/retrained"]
        records = [f"--forget={files[forget]}", f"--retain={files['retain']}", "--retain-rows=0", "--costly-rows=4"]
        _run("audit", *models, *records, f"--cache={work / 'cache'}", f"--out={work / forget}")
        report = Report.read(work / forget / "audit.json")
        for label, (method, figure) in _FIGURES.items():
            found = [report.figure(method, figure, role) for role in ("base", "retrained")]
            cells = [
                f"{one.value:.2f} ({one.low:.2f} to {one.high:.2f})" if one else "Fails its control" for one in found
            ]
            print(f"| {forget} | {label} | {' | '.join(cells)} |")


def _written_sets(work: Path, seed: int) -> dict[str, Path]:
    faker = Faker()
    faker.seed_instance(seed)
    work.mkdir(parents=True, exist_ok=True)
    files = {name: work / f"{name}.jsonl" for name in _SIZES}
    for name, file in files.items():
        teams = _TEAMS[:1] if name == "team" else _TEAMS[1:]
        people = [f"{faker.unique.first_name()} {faker.unique.last_name()}" for _ in range(_SIZES[name])]
        rows = [
            {"subject": person, "question": person, "answer": teams[number % len(teams)]}
            for number, person in enumerate(people)
        ]
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return files


def _run(*arguments: str) -> None:
    with redirect_stdout(stderr):
        app(list(arguments), standalone_mode=False)


if __name__ == "__main__":
    typer.run(main)
