"""Label each row of a CSV file that has a column named text."""

import argparse
import csv

from .labels import label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows")
    parser.add_argument("--out", required=True)
    options = parser.parse_args()

    with open(options.rows, newline="", encoding="utf-8-sig") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    with open(options.out, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "topic", "score"])
        for text in texts:
            writer.writerow([text, *label([text])[0]])
