"""OpenAI and Anthropic on loopback. Each request must fit the vendor's own published type, and each
reply is made of those types, so that the server cannot merely agree with svep."""

import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from anthropic.types import Message, RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParams
from openai.types import Batch, CreateEmbeddingResponse, FileObject
from openai.types.batch_create_params import BatchCreateParams
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.embedding_create_params import EmbeddingCreateParams
from openai.types.responses import Response, ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParams
from pydantic import TypeAdapter

from published import misfits

Json = dict[str, Any]
THOUGHT = "c2VhbGVk"
INPUT, CACHED, OUTPUT = 90_000, 10_000, 50
EVENTS: dict[str, TypeAdapter[Any]] = {
    "responses": TypeAdapter(ResponseStreamEvent),
    "messages": TypeAdapter(RawMessageStreamEvent),
    "completions": TypeAdapter(ChatCompletionChunk),
}


@dataclass
class Asked:
    """A request, in the same terms for each API."""

    body: Json
    tools: dict[str, Json]
    results: list[str]
    schema: Json | None


@dataclass
class Use:
    """A call of a tool."""

    name: str
    arguments: Json = field(default_factory=dict)


def asked(body: Json) -> Asked:
    items = body.get("input") or body["messages"]
    parts = [
        part for item in items if isinstance(item.get("content"), list) for part in item["content"]
    ]
    results = [item["output"] for item in items if "output" in item]
    results += [item["content"] for item in items if item.get("role") == "tool"]
    results += [part["content"] for part in parts if part["type"] == "tool_result"]
    tools = [tool.get("function", tool) for tool in body.get("tools", [])]
    shape = body.get("response_format", {}).get("json_schema")
    shape = shape or (body.get("text") or body.get("output_config", {})).get("format", {})
    return Asked(body, {tool["name"]: tool for tool in tools}, results, shape.get("schema"))


def made(kind: Any, value: Json) -> Any:
    """`value` as the SDK writes it, if it is a whole `kind` with nothing else."""
    adapter = kind if isinstance(kind, TypeAdapter) else TypeAdapter(kind)
    model = adapter.validate_python(value, extra="forbid")
    return adapter.dump_python(model, mode="json", by_alias=True, exclude_unset=True)


def tokens(text: str) -> list[Json]:
    """Each character as a token that is 99% certain, but for a digit, which is 50% so."""
    chance = {True: -0.693147, False: -0.01005}
    return [
        {"token": c, "bytes": list(c.encode()), "logprob": chance[c.isdigit()], "top_logprobs": []}
        for c in text
    ]


def response(body: Json, said: str | Use) -> Json:
    output: list[Json] = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": THOUGHT}
    ]
    text = "Looking." if isinstance(said, Use) else said
    part: Json = {"type": "output_text", "text": text, "annotations": []}
    if "message.output_text.logprobs" in body.get("include", []):
        part["logprobs"] = tokens(text)
    phase = "commentary" if isinstance(said, Use) else "final_answer"
    common = {"id": "msg_1", "status": "completed"}
    output.append(
        {"type": "message", "role": "assistant", "phase": phase, "content": [part], **common}
    )
    if isinstance(said, Use):
        call = {"call_id": "call_1", "name": said.name, "arguments": json.dumps(said.arguments)}
        output.append({"type": "function_call", **call, **common})
    usage = {
        "input_tokens": INPUT + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": 0},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 20},
        "total_tokens": INPUT + CACHED + OUTPUT,
    }
    echoed = {
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "model": body["model"],
    }
    head = {"id": "resp_1", "object": "response", "created_at": 1, "status": "completed"}
    return {**head, **echoed, "output": output, "usage": usage}


def completion(body: Json, said: str | Use) -> Json:
    choice: Json = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant"}}
    if isinstance(said, Use):
        function = {"name": said.name, "arguments": json.dumps(said.arguments)}
        choice["message"]["tool_calls"] = [
            {"id": "call_1", "type": "function", "function": function}
        ]
        choice["finish_reason"] = "tool_calls"
    else:
        choice["message"]["content"] = said
        choice["logprobs"] = {"content": tokens(said)} if body.get("logprobs") else None
    usage = {
        "prompt_tokens": INPUT + CACHED,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT,
        "total_tokens": INPUT + CACHED + OUTPUT,
    }
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": body["model"]}
    return {**head, "choices": [choice], "usage": usage}


def message(body: Json, said: str | Use) -> Json:
    content: list[Json] = [{"type": "thinking", "thinking": "Hm.", "signature": THOUGHT}]
    if isinstance(said, Use):
        content.append(
            {"type": "tool_use", "id": "call_1", "name": said.name, "input": said.arguments}
        )
    else:
        content.append({"type": "text", "text": said})
    return {
        **{"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]},
        "content": content,
        "stop_reason": "tool_use" if isinstance(said, Use) else "end_turn",
        "usage": {
            "input_tokens": INPUT,
            "cache_read_input_tokens": CACHED,
            "output_tokens": OUTPUT,
        },
    }


def response_events(whole: Json) -> Iterator[Json]:
    begun: Json = {**whole, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": begun, "sequence_number": 0}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "sequence_number": index + 1}
        yield {"type": "response.output_item.done", "item": item, **place}
    yield {"type": "response.completed", "response": whole, "sequence_number": 9}


def completion_events(whole: Json) -> Iterator[Json]:
    head = {**whole, "object": "chat.completion.chunk", "usage": None}
    (choice,) = whole["choices"]
    for index, character in enumerate(choice["message"].get("content", "")):
        logprobs = choice["logprobs"] and {"content": [choice["logprobs"]["content"][index]]}
        yield {
            **head,
            "choices": [{"index": 0, "delta": {"content": character}, "logprobs": logprobs}],
        }
    for call in choice["message"].get("tool_calls", []):
        pieces = [{**call, "function": {"name": call["function"]["name"], "arguments": ""}}]
        pieces += [{"function": {"arguments": c}} for c in call["function"]["arguments"]]
        for piece in pieces:
            yield {
                **head,
                "choices": [{"index": 0, "delta": {"tool_calls": [{"index": 0, **piece}]}}],
            }
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {**head, "choices": [], "usage": whole["usage"]}


def message_events(whole: Json) -> Iterator[Json]:
    usage = {**whole["usage"], "output_tokens": 1}
    yield {
        "type": "message_start",
        "message": {**whole, "content": [], "stop_reason": None, "usage": usage},
    }
    for index, part in enumerate(whole["content"]):
        blank: Json
        if part["type"] == "tool_use":
            blank = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": c} for c in json.dumps(part["input"])
            ]
        elif part["type"] == "text":
            blank, deltas = {"text": ""}, [{"type": "text_delta", "text": c} for c in part["text"]]
        else:
            blank = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{name}_delta", name: part[name]} for name in blank]
        yield {"type": "content_block_start", "index": index, "content_block": {**part, **blank}}
        yield from ({"type": "content_block_delta", "index": index, "delta": it} for it in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_delta", **ending}
    yield {"type": "message_stop"}


APIS: dict[
    str, tuple[Any, Any, Callable[[Json, str | Use], Json], Callable[[Json], Iterator[Json]]]
] = {
    "responses": (ResponseCreateParams, Response, response, response_events),
    "completions": (CompletionCreateParams, ChatCompletion, completion, completion_events),
    "messages": (MessageCreateParams, Message, message, message_events),
}


class Vendor(ThreadingHTTPServer):
    """Says what `model` gives for each request."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model: Callable[[Asked], str | Use] = lambda _: "fine"
        self.asked: list[Asked] = []
        self.embedded: list[str] = []
        self.authorizations: list[str] = []
        self.tokens_made = 0
        self.faults: list[str] = []
        self.batch_lines: list[Json] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, api: str, body: Json) -> str:
        request_type, reply_type, reply, events = APIS[api]
        self.faults += misfits(body, request_type)
        self.asked.append(request := asked(body))
        whole = reply(body, self.model(request))
        if not body.get("stream"):
            return json.dumps(made(reply_type, whole))
        return "".join(f"data: {json.dumps(made(EVENTS[api], it))}\n\n" for it in events(whole))

    def embeddings(self, body: Json) -> Any:
        self.faults += misfits(body, EmbeddingCreateParams)
        self.embedded += body["input"]
        vectors = [[float(text.count(letter)) + 1 for letter in "aeiou"] for text in body["input"]]
        data = [
            {"object": "embedding", "index": i, "embedding": it} for i, it in enumerate(vectors)
        ]
        usage = {"prompt_tokens": INPUT, "total_tokens": INPUT}
        return made(
            CreateEmbeddingResponse,
            {"object": "list", "model": body["model"], "data": data, "usage": usage},
        )

    def upload(self, form: bytes) -> Any:
        self.batch_lines = [json.loads(line) for line in form.splitlines() if line.startswith(b"{")]
        about = {"bytes": len(form), "created_at": 1, "filename": "in.jsonl", "status": "processed"}
        return made(FileObject, {"id": "file-in", "object": "file", "purpose": "batch", **about})

    def batch(self, body: Json | None) -> Any:
        endpoint = self.batch_lines[0]["url"]
        if body is not None:
            self.faults += misfits(body, BatchCreateParams)
            self.faults += (
                [] if body["endpoint"] == endpoint else ["the batch has another endpoint"]
            )
        about = {"completion_window": "24h", "created_at": 1, "endpoint": endpoint}
        files = {"input_file_id": "file-in", "output_file_id": "file-out"}
        return made(
            Batch, {"id": "batch_1", "object": "batch", "status": "completed", **about, **files}
        )

    def batch_results(self) -> Iterator[str]:
        for line in self.batch_lines:
            body = json.loads(self.answer(line["url"].rpartition("/")[2], line["body"]))
            result = {"status_code": 200, "body": body}
            yield json.dumps({"custom_id": line["custom_id"], "response": result}) + "\n"

    def serve(self, path: str, content: bytes) -> str:
        last = path.rpartition("/")[2]
        if last == "token":
            self.tokens_made += 1
            # It has run out by the time that it is next needed.
            return json.dumps({"access_token": f"ya29.made-{self.tokens_made}", "expires_in": 1})
        if last == "files":
            return json.dumps(self.upload(content))
        if last == "content":
            return "".join(self.batch_results())
        if last.startswith("batch"):
            return json.dumps(self.batch(json.loads(content) if content else None))
        body = json.loads(content)
        if last == "embeddings":
            return json.dumps(self.embeddings(body))
        if last.endswith("Predict"):
            del body["anthropic_version"]
            return self.answer("messages", {**body, "model": last.partition(":")[0]})
        return self.answer(last, body)


class Handler(BaseHTTPRequestHandler):
    server: Vendor

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.authorizations += self.headers.get_all("authorization", [])
        try:
            status, body = 200, self.server.serve(self.path, content).encode()
        except Exception as error:
            self.server.faults.append(repr(error))
            status, body = 401, b"{}"
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the tests' stderr for svep's own."""
