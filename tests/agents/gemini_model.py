"""A scripted model that speaks the Gemini API."""

import json
from typing import Any

from model import DONE, Model, Reply, Request, events


class GeminiModel(Model):
    def answer(self, request: Request) -> Reply:
        if ":streamGenerateContent" not in request.path:
            return Reply("{}", status=404)
        parts = [part for content in request.body["contents"] for part in content["parts"]]
        responses = [
            part["functionResponse"]["response"] for part in parts if "functionResponse" in part
        ]
        call = self.next_call(["\n".join(map(str, response.values())) for response in responses])
        part: dict[str, Any] = {"text": DONE}
        if call:
            part = {"functionCall": {"name": call.tool, "args": call.arguments}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return events([json.dumps({"candidates": [candidate]})])
