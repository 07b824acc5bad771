"""A scripted model that speaks Anthropic's Messages API."""

import json
from typing import Any

from model import DONE, Call, Model, Reply, Request, Server, events


def text_of(content: str | list[dict[str, Any]]) -> str:
    return (
        content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    )


def tool_results(messages: list[dict[str, Any]]) -> list[str]:
    parts = [
        part
        for message in messages
        if isinstance(message["content"], list)
        for part in message["content"]
    ]
    return [text_of(part.get("content", "")) for part in parts if part["type"] == "tool_result"]


class AnthropicModel(Model):
    def answer(self, request: Request) -> Reply:
        if not request.path.partition("?")[0].endswith("/messages"):
            return Reply("{}", status=404)
        results = tool_results(request.body["messages"])
        # A request without tools is a side job, such as making a title.
        call = self.next_call(results) if request.body.get("tools") else None
        block: dict[str, Any]
        if call:
            block = {
                "type": "tool_use",
                "id": f"toolu_{len(results)}",
                "name": call.tool,
                "input": {},
            }
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": DONE if request.body.get("tools") else "aside"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"msg_{self.port}_{len(self.requests)}_{len(request.body['messages'])}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [],
            "usage": usage,
        }
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        return events(
            [
                {"type": "message_start", "message": message},
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": stop, "usage": usage},
                {"type": "message_stop"},
            ]
        )


class Team(Server):
    """One address for several agents. Each follows the script that its prompt names."""

    def __init__(self) -> None:
        super().__init__()
        self.members: dict[str, AnthropicModel] = {}

    def member(self, prompt: str, *calls: Call) -> AnthropicModel:
        model = AnthropicModel()
        model.port = self.port
        model.script(*calls)
        self.members[prompt] = model
        return model

    def answer(self, request: Request) -> Reply:
        messages = request.body.get("messages", []) if isinstance(request.body, dict) else []
        asked = "".join(text_of(each["content"]) for each in messages if each["role"] == "user")
        for prompt, model in self.members.items():
            if prompt in asked:
                model.requests.append(request)
                return model.answer(request)
        return Reply("{}", status=404)
