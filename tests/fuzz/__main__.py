"""Fuzzes the readers, one after another: pip install atheris; python -m tests.fuzz [TARGET...]

The first input that fails at each place is saved, with its traceback, and fuzzing goes on.
"""

import argparse
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["shimpipe"]):
    from shimpipe import agents
    from tests.fuzz.mutation import mutated
    from tests.fuzz.targets import TARGETS

    for provider in agents.PROVIDERS:
        for name in ("stream", "records", "layout"):
            agents.part(provider, name)


def fuzz(target, seconds, folder):
    check, make_seeds = TARGETS[target]
    seeds, corpus = list(make_seeds()), folder / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def try_one(data):
        try:
            check(data)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            saved = folder / f"failed-{target}-{Path(place.filename).stem}-{place.lineno}"
            if not saved.exists():
                saved.write_bytes(data)
                saved.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")

    def mutate(data, most, seed):
        random = Random(seed)
        if target == "typed" or random.random() < 0.15:
            return atheris.Mutate(data, most)
        if random.random() < 0.5:  # else inputs that are refused at once crowd out the rest
            data = random.choice(seeds)
        for _ in range(random.randint(1, 2 if target == "imports" else 6)):
            data = mutated(data, random, seeds)
        return data[:most]

    longest = 64 if target == "typed" else 400_000
    flags = [f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=20", "-verbosity=0"]
    flags += [f"-artifact_prefix={folder}/failed-{target}-", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], try_one, custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    parser.add_argument("--folder", type=Path, help="for inputs and failures (default: a new one)")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp(prefix="shimpipe-fuzz-"))
    if options.worker:  # libFuzzer ends the process that it runs in
        fuzz(options.targets[0], options.seconds, folder)
    settings = ["--worker", f"--seconds={options.seconds}", f"--folder={folder}"]
    statuses = [
        subprocess.call([sys.executable, "-m", "tests.fuzz", target, *settings])
        for target in options.targets or TARGETS
    ]
    failures = sorted(folder.glob("failed-*"))
    print(*failures or ["No failures."], sep="\n")
    return int(bool(failures) or any(statuses))


sys.exit(main())
