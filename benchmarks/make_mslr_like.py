"""Write synthetic data with MSLR-WEB10K's size and layout: Fold1..Fold5, about 7.3 GB."""

import argparse
import shutil
from pathlib import Path

from common import mslr_sized, write_letor

N_PARTS = 5
QUERIES_PER_PART = 2000
# The parts in each file of the first fold. Each later fold moves on by one part.
FIRST_FOLD = {"train.txt": [0, 1, 2], "vali.txt": [3], "test.txt": [4]}


def join_files(sources: list[Path], target: Path) -> None:
    with target.open("wb") as joined:
        for source in sources:
            with source.open("rb") as part:
                shutil.copyfileobj(part, joined)


def write_folds(folder: Path) -> None:
    folder.mkdir(parents=True)
    data = mslr_sized(N_PARTS * QUERIES_PER_PART)
    parts = [folder / f"part{number}" for number in range(N_PARTS)]
    for number, part in enumerate(parts):
        write_letor(data.take(data.qid // QUERIES_PER_PART == number), part)
    for fold in range(N_PARTS):
        fold_folder = folder / f"Fold{fold + 1}"
        fold_folder.mkdir()
        for name, numbers in FIRST_FOLD.items():
            join_files([parts[(fold + number) % N_PARTS] for number in numbers], fold_folder / name)
    for part in parts:
        part.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    write_folds(parser.parse_args().folder)
