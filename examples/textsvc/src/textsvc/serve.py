"""The service. POST {"text": "..."} to /label."""

import argparse

import uvicorn
from fastapi import Body, FastAPI

from .labels import label, load_model


def label_text(text: str = Body(embed=True, min_length=1, max_length=10_000)) -> dict[str, object]:
    return label([text])[0]._asdict()


app = FastAPI()
app.add_api_route("/label", label_text, methods=["POST"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    load_model()
    uvicorn.run(app, host="127.0.0.1", port=options.port)
