"""Scripted models that speak OpenAI's Responses and Chat Completions APIs."""

import json
from typing import Any

from model import DONE, Model, Reply, Request, events


def text_of(content: Any) -> str:
    return (
        content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    )


class ResponsesModel(Model):
    """A call whose only argument is `input` goes to a tool that takes free text."""

    def answer(self, request: Request) -> Reply:
        if not request.path.endswith("/responses") or not request.body:
            return Reply("{}", status=404)
        outputs = [
            item for item in request.body["input"] if item.get("type", "").endswith("_call_output")
        ]
        # A request without tools is a side job, such as making a title.
        call = (
            self.next_call([text_of(item["output"]) for item in outputs])
            if request.body.get("tools")
            else None
        )
        item: dict[str, Any]
        if call is None:
            content = [{"type": "output_text", "text": DONE}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            item = {"name": call.tool, "call_id": f"call_{len(outputs)}"}
            if list(call.arguments) == ["input"]:
                item |= {"type": "custom_tool_call", **call.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
        response = {"id": f"resp_{len(self.requests)}"}
        return events(
            [
                {"type": "response.created", "response": response},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": response},
            ]
        )


class ChatModel(Model):
    def answer(self, request: Request) -> Reply:
        if not request.path.endswith("/chat/completions"):
            return Reply("{}", status=404)
        results = [
            text_of(item["content"]) for item in request.body["messages"] if item["role"] == "tool"
        ]
        # A request without tools is a side job, such as making a title.
        call = self.next_call(results) if request.body.get("tools") else None
        message: dict[str, Any] = {"role": "assistant", "content": None if call else DONE}
        if call:
            function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
            message["tool_calls"] = [
                {"index": 0, "id": f"call_{len(results)}", "type": "function", "function": function}
            ]
        stop = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
        reply = {
            "id": f"chat_{len(self.requests)}",
            "created": 1,
            "model": request.body["model"],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
        if not request.body.get("stream"):
            choice = stop | {"message": message}
            return Reply(json.dumps(reply | {"object": "chat.completion", "choices": [choice]}))
        chunk = reply | {"object": "chat.completion.chunk"}
        choices = [{"index": 0, "delta": message}, stop | {"delta": {}}]
        return events([*(chunk | {"choices": [choice]} for choice in choices), "[DONE]"])
