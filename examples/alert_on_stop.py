"""Post each stopped run to a webhook. Run it once, with the server's address and login set:

ALERT_URL=https://chat.example.com/hooks/... python examples/alert_on_stop.py
"""

import os

os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false")  # no telemetry

from prefect.automations import Automation, CallWebhook, EventTrigger
from prefect.blocks.webhook import Webhook

# `tojson` keeps the body valid, whatever quotes the reason holds.
BODY = '{"text": {{ (event.payload.output ~ " stopped. " ~ event.payload.reason) | tojson }} }'

if __name__ == "__main__":
    webhook = Webhook(url=os.environ["ALERT_URL"], headers={"Content-Type": "application/json"})
    Automation(
        name="lvqfro stopped",
        trigger=EventTrigger(expect={"lvqfro.run.stopped"}),
        actions=[CallWebhook(block_document_id=webhook.save("lvqfro-alert"), payload=BODY)],
    ).create()
