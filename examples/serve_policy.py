"""Put a policy behind an API, inside an application of your own, and take one case through it.

`pgfs serve MODEL` does the same for a saved model. This needs the `serve` extra, and httpx2 for its client.
"""

from fastapi import FastAPI
from fastapi.testclient import TestClient

import pgfs

acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs(), error_cost=1000)
wording = {"fever": "Does the patient have a fever?", "marsh visit": "Were they in the marshes this month?"}

app = FastAPI()  # run it with: uvicorn serve_policy:app
app.mount("/triage", pgfs.create_app(acquirer, wording=wording, title="Fever clinic"))

if __name__ == "__main__":
    client = TestClient(app)  # any HTTP client would do
    patient = {"fever": "yes", "marsh visit": "yes", "antigen test": "positive"}
    answers = {}
    while (reply := client.post("/triage/api/next", json={"answers": answers}).json())["next"]:
        feature = reply["next"]
        answers[feature] = patient.get(feature)  # None says that it cannot be had
        print(f"{feature} (price {reply['price']:g}): {answers[feature] or 'skipped'}")
    print(f"Decision: {reply['decision']}, for a bill of {reply['cost']:g}")
