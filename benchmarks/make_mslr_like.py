"""Write synthetic data with MSLR-WEB10K's size and layout: Fold1..Fold5, about 7.5 GB."""

import argparse
import shutil
from pathlib import Path

from common import mslr_sized, write_letor

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True)
    data, parts = mslr_sized(10_000), [folder / f"part{number}" for number in range(5)]
    for number, part in enumerate(parts):
        write_letor(data.take(data.qid // 2000 == number), part)
    for fold in range(5):
        (folder / f"Fold{fold + 1}").mkdir()
        for name, turns in {"train": [0, 1, 2], "vali": [3], "test": [4]}.items():
            with (folder / f"Fold{fold + 1}" / f"{name}.txt").open("wb") as file:
                for turn in turns:
                    with parts[(fold + turn) % 5].open("rb") as source:
                        shutil.copyfileobj(source, file)
    for part in parts:
        part.unlink()
