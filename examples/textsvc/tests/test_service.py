from fastapi.testclient import TestClient
from textsvc.serve import app

client = TestClient(app)


def test_a_text_gets_its_topic():
    assert client.post("/label", json={"text": "Where is my parcel?"}).json()["topic"] == "delivery"


def test_an_empty_text_is_refused():
    assert client.post("/label", json={"text": ""}).status_code == 422


def test_the_api_describes_itself():
    assert "/label" in client.get("/openapi.json").json()["paths"]
