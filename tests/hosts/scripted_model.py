"""A model on loopback that follows a script, in the four wire protocols that the hosts speak."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

INPUT, OUTPUT = 1000, 100  # the tokens of every reply
_numbers = count(1)


def anthropic(request, tool, given):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": given}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT}
    message = {"id": f"msg_{next(_numbers)}", "type": "message", "role": "assistant", "content": []}
    return [
        {"type": "message_start", "message": message | {"model": request["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if tool else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses(request, tool, given):
    """A tool that takes text is a custom tool. One named `namespace.tool` is of an MCP server."""
    number = next(_numbers)
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": given}]}
    if tool and isinstance(given, str):
        item = {"type": "custom_tool_call", "name": tool, "input": given, "call_id": f"call_{number}"}
    elif tool:
        namespace, _, name = tool.rpartition(".")
        item = {"type": "function_call", "name": name, "arguments": json.dumps(given)}
        item |= {"call_id": f"call_{number}"} | ({"namespace": namespace} if namespace else {})
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    item["id"], response = f"item_{number}", {"id": f"r{number}", "model": request["model"], "output": []}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {
            "type": "response.completed",
            "response": response | {"output": [item], "usage": usage, "status": "completed"},
        },
    ]


def completions(request, tool, given):
    delta = {"role": "assistant", "content": given}
    if tool:
        call = {"index": 0, "id": f"call_{next(_numbers)}", "type": "function"}
        call["function"] = {"name": tool, "arguments": json.dumps(given)}
        delta = {"role": "assistant", "tool_calls": [call]}
    chunk = {"id": f"c{next(_numbers)}", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    return [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        chunk | {"choices": [ending], "usage": usage},
    ]


def gemini(request, tool, given):
    part = {"functionCall": {"name": tool, "args": given}} if tool else {"text": given}
    usage = {"promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + OUTPUT}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


PROTOCOLS = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": completions,
    ":streamGenerateContent": gemini,
}
_ERRORS = {
    401: ("authentication_error", "UNAUTHENTICATED", "Incorrect API key provided."),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "Please slow down."),
}


class Model:
    """Each step is a text to say, a (tool, input) to call, or an HTTP status to fail with from then on.

    A function is called when its turn comes, with the whole request as text, and the next step follows.
    """

    def __init__(self, steps=()):
        self.steps, self.requests = list(steps), []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                status, kind, body = model.answer(self.path.partition("?")[0], request)
                self.send_response(status)
                self.send_header("content-type", kind)
                self.send_header("retry-after", "0")
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{server.server_port}"

    def answer(self, path, request):
        protocol = next((each for ending, each in PROTOCOLS.items() if path.endswith(ending)), None)
        if protocol is None:
            return 404, "application/json", "{}"
        step = "A title"  # a request without tools is the host's own
        if request.get("tools"):
            self.requests.append(request)
            while self.steps and callable(self.steps[0]):
                self.steps.pop(0)(json.dumps(request, ensure_ascii=False))
            step = self.steps[0] if self.steps else "Nothing is left to do."
            if isinstance(step, int):
                kind, name, message = _ERRORS[step]
                error = {"type": kind, "code": step, "status": name, "message": message}
                return step, "application/json", json.dumps({"type": "error", "error": error})
            del self.steps[:1]
        events = protocol(request, *((None, step) if isinstance(step, str) else step))
        names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        body = "".join(f"{name}data: {json.dumps(e)}\n\n" for name, e in zip(names, events, strict=True))
        return 200, "text/event-stream", body + ("data: [DONE]\n\n" if protocol is completions else "")
