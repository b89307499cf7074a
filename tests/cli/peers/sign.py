"""Prints deliveries that an SDK has signed, one on each line, with that SDK's own verdict on each."""

import json
import sys
import time
from datetime import UTC, datetime

import standardwebhooks
import stripe

SCHEME, SECRET = sys.argv[1:]
OTHER_SECRET = "whsec_YW5vdGhlci1zaWduaW5nLWtleS00NTY3"


def sign(event_id: str, body: str, secrets: list[str], age: int) -> dict[str, str]:
    then = int(time.time()) - age
    if SCHEME == "stripe":
        signatures = [stripe.WebhookSignature._compute_signature(f"{then}.{body}", secret) for secret in secrets]
        return {"Stripe-Signature": ",".join([f"t={then}", *(f"v1={it}" for it in signatures)])}
    moment = datetime.fromtimestamp(then, UTC)
    signatures = [standardwebhooks.Webhook(secret).sign(event_id, moment, body) for secret in secrets]
    return {"webhook-id": event_id, "webhook-timestamp": str(then), "webhook-signature": " ".join(signatures)}


def is_valid(body: str, headers: dict[str, str]) -> bool:
    try:
        if SCHEME == "stripe":
            stripe.WebhookSignature.verify_header(body, headers["Stripe-Signature"], SECRET, tolerance=300)
        else:
            standardwebhooks.Webhook(SECRET).verify(body, headers)
    except (stripe.SignatureVerificationError, standardwebhooks.WebhookVerificationError):
        return False
    return True


def deliver(event_id: str, secrets: list[str], age: int = 0, added: str = "") -> None:
    body = json.dumps({"id": event_id, "name": "Zoë"}, ensure_ascii=False)
    headers = sign(event_id, body, secrets, age)
    print(json.dumps({"headers": headers, "body": body + added, "is_valid": is_valid(body + added, headers)}))


deliver("evt_1", [SECRET], age=60)
# A sender signs each try afresh.
deliver("evt_1", [SECRET])
deliver("evt_2", [OTHER_SECRET, SECRET])
deliver("evt_3", [OTHER_SECRET])
deliver("evt_4", [SECRET], age=400)
deliver("evt_5", [SECRET], added=" ")
